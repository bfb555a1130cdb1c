"""The two ways to get a plan: from a file, and from an agent."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BINARY = os.environ["RATEWATCH_BIN"]
CAPTURES_PER_POST = 5000
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PIDS: dict[str, int] = {}
Bucket = dict[str, Any]


def plan(source: list[str], *flags: str) -> list[Bucket]:
    """`source` is a file's name, or `--agent` and an address."""
    output = subprocess.run([BINARY, "plan", *source, "--json", *flags], check=True, stdout=subprocess.PIPE).stdout
    buckets: list[Bucket] = json.loads(output)["buckets"]
    return buckets


@contextmanager
def agent(folder: Path) -> Iterator[str]:
    """Runs an agent on a free port, and gives its address."""
    log = folder / "agent.log"
    command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--data-dir", str(folder / "data")]
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            while "listening on " not in log.read_text():
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.02)
            url = log.read_text().partition("listening on ")[2].split()[0]
            PIDS[url] = process.pid
            yield url
        finally:
            process.terminate()


def cpu_seconds(url: str) -> float:
    """What the agent has used so far, from /proc."""
    user, system = Path(f"/proc/{PIDS[url]}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def post(url: str, captures: list[str]) -> None:
    for first in range(0, len(captures), CAPTURES_PER_POST):
        body = "\n".join(captures[first : first + CAPTURES_PER_POST]).encode()
        OPENER.open(urllib.request.Request(f"{url}/v1/captures", body, {"content-type": "application/json"})).close()
