"""The options: how they are checked, and what a call makes of them."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from ._hosts import HostFilter
from ._link import Address
from ._redact import HeaderRule
from ._reporter import Reporter, reporter_for

Priority = Literal["low", "normal", "high"]
# Checked options as (name, value). Of two with one name the later wins, so layers are joined with `+`.
Layer = tuple[tuple[str, Any], ...]

_SWITCHES = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)


def _text(value: object) -> str | None:
    if not isinstance(value, str):
        raise ValueError("must be a string")
    return value.strip() or None


def _url(value: object) -> str | None:
    if url := _text(value):
        Address.parse(url)
    return url


def _token(value: object) -> str | None:
    if (token := _text(value)) and not re.fullmatch(r"[ -~]+", token):
        raise ValueError("must be printable ASCII")
    return token


def _names(value: object) -> tuple[str, ...]:
    items: list[Any] = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("must be a list of strings")
    return tuple(",".join(items).lower().replace(",", " ").split())


def _hosts(value: object) -> tuple[str, ...]:
    patterns = _names(value)
    if not all(re.fullmatch(r"!?[\w.*:\[\]-]+", pattern) for pattern in patterns):
        raise ValueError("must list hosts such as api.example.com, *.example.com:8443 or !example.com, and no URL")
    return patterns


def _pace(value: object) -> bool:
    if isinstance(value, str):  # "false" would turn it on.
        raise ValueError("must be true or false")
    return bool(value)


def _max_wait(value: object) -> float:
    if not (isinstance(value, int | float) and value >= 0):
        raise ValueError("must be a number of seconds, 0 or more")
    return value


def _priority(value: object) -> object:
    if value not in get_args(Priority):
        raise ValueError("must be 'low', 'normal' or 'high'")
    return value


def _seconds(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


# Each option's check, and how its environment variable is read.
_OPTIONS: dict[str, tuple[Callable[[object], object], Callable[[str], object]]] = {
    "client": (_text, str),
    "provider": (_text, str),
    "account": (_text, str),
    "shard": (_text, str),
    "extra_headers": (_names, str),
    "hosts": (_hosts, str),
    "pace": (_pace, lambda text: _SWITCHES.get(text.lower(), text)),
    "max_wait": (_max_wait, _seconds),
    "priority": (_priority, str.lower),
    "url": (_url, str),
    "token": (_token, str),
}


def _checked(name: str, value: object, shown_as: str) -> Layer:
    try:
        checked = _OPTIONS[name][0](value)
    except ValueError as error:
        raise ValueError(f"ratewatch: {shown_as} {error}") from None
    return () if checked is None else ((name, checked),)


def from_arguments(arguments: Mapping[str, object]) -> Layer:
    """An argument that is None or blank is not set."""
    given = {name: value for name, value in arguments.items() if name in _OPTIONS and value is not None}
    return sum((_checked(name, value, name) for name, value in given.items()), ())


def from_environment() -> Layer:
    layer: Layer = ()
    for name, variable in [
        ("client", "OTEL_SERVICE_NAME"),
        *((name, f"RATEWATCH_{name.upper()}") for name in _OPTIONS),
    ]:
        if text := os.environ.get(variable, "").strip():
            layer += _checked(name, _OPTIONS[name][1](text), variable)
    return layer


_header_rule = functools.cache(HeaderRule)
_host_filter = functools.cache(HostFilter)


@dataclass(frozen=True)
class Options:
    client: str | None = None
    provider: str | None = None
    account: str | None = None
    shard: str | None = None
    extra_headers: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    pace: bool = False
    max_wait: float = 60.0
    priority: Priority = "normal"
    url: str = "http://127.0.0.1:17429"
    token: str | None = None

    @functools.cached_property
    def labels(self) -> dict[str, str]:
        """The fields that go on every capture and acquire."""
        labels = {"client": self.client, "provider": self.provider, "account": self.account}
        # The agent knows a paced call by its priority, even one that was made while it was away.
        labels["priority"] = self.priority if self.pace else None
        return {name: value for name, value in labels.items() if value}

    @functools.cached_property
    def shard_name(self) -> str:
        """Empty if the host is to decide.

        An account that is learned from responses cannot be the shard: it is unknown to a first call, which would go to
        another agent than the rest.
        """
        return self.shard or self.account or self.provider or ""

    @functools.cached_property
    def names(self) -> str:
        """All the text that is sent as the caller gave it."""
        return " ".join([self.shard_name, *self.labels.values()])

    @functools.cached_property
    def header_rule(self) -> HeaderRule:
        return _header_rule(self.extra_headers)

    @functools.cached_property
    def host_filter(self) -> HostFilter:
        return _host_filter(self.hosts, Address.parse(self.url).authority)

    @functools.cached_property
    def reporter(self) -> Reporter:
        """Made by the first call, which comes after a server has forked its workers or set up gevent."""
        reporter = reporter_for(self.url, self.token)
        if self.pace:
            reporter.send_promptly()
        return reporter


@functools.lru_cache(maxsize=1024)
def resolve(layers: Layer) -> Options:
    return Options(**dict(layers))
