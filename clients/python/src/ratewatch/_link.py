"""HTTP to the agent. It uses `http.client`, which knows nothing of the application's hooks and proxy settings."""

import contextlib
import functools
import http.client
import json
import math
import re
import selectors
import socket
import ssl
import time
from collections import deque
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ._log import warn_once

FAILURES = (OSError, http.client.HTTPException)

ANSWER_TIMEOUT = 1.0
_CONNECT_TIMEOUT = 0.5
_MAX_IDLE_CONNECTIONS = 16
# Well under any server's idle timeout, so that a request is not written to a connection as it closes.
_MAX_IDLE_SECONDS = 2.0
_MAX_ANSWER_BYTES = 64 * 1024


class Answer(NamedTuple):
    status: int
    fields: dict[str, Any]


def is_readable(sock: socket.socket, timeout: float) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(sock, selectors.EVENT_READ)
        return bool(selector.select(timeout))


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class Address(NamedTuple):
    is_tls: bool
    host: str
    port: int | None
    # The host and the port, as a request names them.
    authority: str
    prefix: str

    @classmethod
    def parse(cls, url: str) -> "Address":
        with contextlib.suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme in ("http", "https") and (host := parts.hostname) and re.fullmatch(r"[\w.:-]+", host):
                authority = parts.netloc.rpartition("@")[2].lower()
                return cls(parts.scheme == "https", host, parts.port, authority, parts.path.rstrip("/"))
        raise ValueError("must be the agent's URL, such as http://HOST:PORT")


class Link:
    def __init__(self, url: str, token: str | None) -> None:
        self._is_tls, self._host, self._port, self.address, self._prefix = Address.parse(url)
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._idle: deque[tuple[http.client.HTTPConnection, float]] = deque()
        # While set, calls do not ask the agent. The reporter's thread clears it, so no call waits to find out.
        self.is_down = False
        self.last_heard = self.last_checked = self.returned_at = -math.inf

    def send(
        self, path: str, shard: str, body: object, timeout: float, batch: str | None = None
    ) -> http.client.HTTPConnection:
        """Writes a POST, or a GET if there is no body. The caller must `receive` or close the connection."""
        payload = None if body is None else json.dumps(body, separators=(",", ":"), check_circular=False).encode()
        headers = self._headers | {"Ratewatch-Shard": shard} | ({"Ratewatch-Batch": batch} if batch else {})
        connection = self._connection()
        try:
            is_new = connection.sock is None
            if is_new:
                connection.connect()
            connection.sock.settimeout(timeout)
            if is_new and self._is_tls:
                # TLS 1.3 sends tickets after the handshake. Left unread, they would look like the start of an answer.
                connection.request("GET", f"{self._prefix}/healthz", None, headers)
                connection.getresponse().read(_MAX_ANSWER_BYTES)
            connection.request("GET" if payload is None else "POST", self._prefix + path, payload, headers)
        except BaseException:
            connection.close()
            raise
        return connection

    def receive(self, connection: http.client.HTTPConnection) -> Answer:
        try:
            with connection.getresponse() as response:
                body = response.read(_MAX_ANSWER_BYTES)
                is_reusable = response.isclosed() and not response.will_close
        except BaseException:
            connection.close()
            raise
        now = time.monotonic()
        if response.status < 500:
            self.last_heard = now
        if is_reusable and len(self._idle) < _MAX_IDLE_CONNECTIONS:
            self._idle.append((connection, now))
        else:
            connection.close()
        if response.status in (401, 403):
            warn_once(f"the agent at {self.address} denies access: check RATEWATCH_TOKEN and its allowed hosts")
        try:
            fields = json.loads(body)
        except ValueError:
            fields = None
        return Answer(response.status, fields if isinstance(fields, dict) else {})

    def is_healthy(self, shard: str) -> bool:
        self.last_checked = time.monotonic()
        try:
            return self.receive(self.send("/healthz", shard, None, ANSWER_TIMEOUT)).status < 500
        except FAILURES:
            return False

    def mark_down(self) -> None:
        self.is_down = True
        warn_once(f"the agent at {self.address} does not answer; calls go ahead without it")

    def mark_up(self) -> None:
        if self.is_down:
            self.returned_at, self.is_down = time.monotonic(), False

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _connection(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection, idle_since = self._idle.pop()
            except IndexError:
                break
            if time.monotonic() - idle_since < _MAX_IDLE_SECONDS and not is_readable(connection.sock, 0):
                return connection
            connection.close()
        if self._is_tls:
            return http.client.HTTPSConnection(self._host, self._port or 443, timeout=_CONNECT_TIMEOUT, context=_tls())
        return http.client.HTTPConnection(self._host, self._port or 80, timeout=_CONNECT_TIMEOUT)
