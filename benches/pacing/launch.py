"""Runs agents with no config, proxies and a load balancer, each on a loopback port of its own."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

SHARDING = Path(__file__).resolve().parents[2] / "deploy/nginx/sharding.conf"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Yields the process once it listens."""
    with tempfile.TemporaryFile("w+") as log, subprocess.Popen(command, stderr=log, env={}) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} exited: {log.read()}")
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def ratewatch(command: str, port: int, *flags: str) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    return running([os.environ["RATEWATCH_BIN"], command, "--listen", f"127.0.0.1:{port}", *flags], port)


@contextlib.contextmanager
def running_agent() -> Iterator[int]:
    """Yields its port."""
    with tempfile.TemporaryDirectory() as folder, ratewatch("serve", port := free_port(), "--data-dir", folder):
        yield port


@contextlib.contextmanager
def running_balancer(first: int, spare: int) -> Iterator[int]:
    """nginx with the config that we ship, but with one agent that has every account until it fails. Yields its port."""
    port, lines = free_port(), SHARDING.read_text().splitlines()
    config = "\n".join(line for line in lines if "server 10." not in line).replace("17429", f"127.0.0.1:{port}")
    config = config.replace(
        "hash $ratewatch_shard consistent;", f"server 127.0.0.1:{first}; server 127.0.0.1:{spare} backup;"
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        main = f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {paths}\n{config}\n}}"
        Path(folder, "nginx.conf").write_text(main)
        with running(["/usr/sbin/nginx", "-e", "stderr", "-c", f"{folder}/nginx.conf"], port):
            yield port
