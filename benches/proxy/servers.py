"""Starts the mock, an agent and each proxy, on loopback ports of their own."""

import contextlib
import ctypes
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
SHIPPED = HERE.parent.parent / "deploy/sources"
RATEWATCH = str(Path(os.environ["RATEWATCH_BIN"]).resolve())


class Server(NamedTuple):
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        """From the process's own clock. The ticks in /proc are 5% of what a round of streams takes."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        return time.clock_gettime(clock.value)

    def peak_mebibytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


Running = contextlib.AbstractContextManager[Server]


@contextlib.contextmanager
def running(command: Callable[[int], list[str]], config: Callable[[int], str] = str, **env: str) -> Iterator[Server]:
    """Both functions take the port. The config is in the file `config` of the server's own folder."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        Path(folder, "config").write_text(config(port))
        env |= {"PATH": os.environ["PATH"], "HOME": folder}
        with subprocess.Popen(command(port), cwd=folder, env=env, stdout=output, stderr=output) as process:
            try:
                while not is_listening(port):
                    if process.poll() is not None:
                        raise RuntimeError(f"{command(port)[0]} exited: {log.read_text()}")
                    time.sleep(0.1)
                yield Server(port, process.pid)
            finally:
                process.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def upstream(*tls_files: str) -> Running:
    return running(lambda port: [sys.executable, str(HERE / "upstream.py"), str(port), *tls_files])


def agent() -> Running:
    return running(lambda port: [RATEWATCH, "serve", "--listen", f"127.0.0.1:{port}"])


def ratewatch(url: str, agent: Server, **env: str) -> Running:
    flags = ["--upstream", url, "--agent", f"127.0.0.1:{agent.port}", "--client", "bench"]
    return running(lambda port: [RATEWATCH, "proxy", "--listen", f"127.0.0.1:{port}", *flags], str, **env)


def nginx(upstream: Server) -> Running:
    """One worker that keeps its connections, and streams both bodies with no temporary file."""
    temporary = "".join(f"{kind}_temp_path t;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return running(
        lambda _: ["nginx", "-e", "stderr", "-p", ".", "-c", "config"],
        lambda port: (
            f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            include "{SHIPPED}/nginx.conf"; {temporary}
            upstream provider {{ server 127.0.0.1:{upstream.port}; keepalive 64; keepalive_requests 1000000; }}
            server {{
                listen 127.0.0.1:{port}; keepalive_requests 1000000; access_log access.log ratewatch;
                client_body_buffer_size 64k; proxy_request_buffering off; proxy_buffering off;
                location / {{ proxy_pass http://provider; proxy_http_version 1.1; proxy_set_header Connection ""; }}
            }}
        }}"""
        ),
    )


def caddy(upstream: Server) -> Running:
    return running(
        lambda _: ["caddy", "run", "--adapter", "caddyfile", "--config", "config"],
        lambda port: (
            f'{{\nadmin off\nauto_https off\n}}\nimport "{SHIPPED}/Caddyfile"\n'
            f"http://:{port} {{\nbind 127.0.0.1\nimport ratewatch\nreverse_proxy 127.0.0.1:{upstream.port}\n}}\n"
        ),
        RATEWATCH_ACCESS_LOG="access.log",
    )


def litellm(upstream: Server) -> Running:
    """With no database, callback or telemetry, and with its own copy of the price list."""
    target = {"model": "openai/gpt-4o", "api_base": f"http://127.0.0.1:{upstream.port}/v1", "api_key": "made-up"}
    config = {
        "model_list": [{"model_name": "gpt-4o", "litellm_params": target}],
        "litellm_settings": {"telemetry": False},
    }
    return running(
        lambda port: [
            "litellm",
            "--config",
            "config",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--telemetry",
            "False",
        ],
        lambda _: json.dumps(config),
        LITELLM_MASTER_KEY="sk-made-up-for-the-benchmark",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_LOCAL_BLOG_POSTS="True",
        LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
        LITELLM_LOCAL_POLICY_TEMPLATES="True",
        LITELLM_LOG="ERROR",
    )
