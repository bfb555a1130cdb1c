"""CPU per call beside other proxies, added latency, and memory for open streams. Exits 1 if a target is missed."""

import argparse
import asyncio
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import servers
from servers import Server

# How many times each peer's calls per CPU-second the proxy must handle.
TARGETS = {"nginx": 1, "caddy": 2, "litellm": 50}
CONNECTIONS = 16
ROUNDS = 3
OPEN_STREAMS = 2000
PARAGRAPH = 'A prompt has prose, and it has code such as print("hello") too. Its lines are about as long as this one.\n'


def prompt(size: int, stream: bool = False) -> str:
    """As OpenAI's Python SDK writes it, with the model after the messages."""
    messages = [{"role": "user", "content": (PARAGRAPH * 40)[: min(size, 4000)]}] * max(size // 4000, 1)
    return json.dumps({"messages": messages, "model": "gpt-4o", "max_tokens": 200, "stream": stream})


WORKLOADS = {"small calls": prompt(1000), "400 kB prompts": prompt(400_000), "streams": prompt(1000, stream=True)}


class Load(NamedTuple):
    calls: int
    p99_ms: float


def load(server: Server, body: str, seconds: int, connections: int) -> Load:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f"""wrk.method = "POST"; wrk.body = [==[{body}]==]
            wrk.headers["Content-Type"] = "application/json"
            wrk.headers["Authorization"] = "Bearer sk-made-up-for-the-benchmark"
            done = function(s, latency) print("result", s.requests, latency:percentile(99), s.errors.status) end""")
        script.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "60", "-s", script.name]
        output = subprocess.check_output([*command, f"http://127.0.0.1:{server.port}/v1/chat/completions"], text=True)
    calls, p99, errors = map(int, re.findall(r"\d+", output.partition("result")[2]))
    if errors or not calls:
        raise RuntimeError(f"calls failed:\n{output}")
    return Load(calls, p99 / 1000)


def cpu_per_call(server: Server, body: str, seconds: int, connections: int) -> float:
    before = server.cpu_seconds()
    calls = load(server, body, seconds, connections).calls
    return (server.cpu_seconds() - before) / calls * 1e6


def compare_cpu(proxies: dict[str, Server], seconds: int) -> bool:
    """The rounds take turns, so that a change in the machine's load falls on all alike."""
    print(f"µs of CPU a call, the median of {ROUNDS} rounds; in brackets, as a multiple of ratewatch's")
    is_met = True
    for workload, body in WORKLOADS.items():
        rounds: dict[str, list[float]] = {name: [] for name in proxies}
        for _ in range(ROUNDS):
            for name, server in proxies.items():
                # Calls that are open at the end cost CPU and do not count, which would be unfair to a slow proxy.
                connections = 1 if name == "litellm" else CONNECTIONS
                rounds[name].append(cpu_per_call(server, body, seconds, connections))
        cpu = {name: statistics.median(found) for name, found in rounds.items()}
        ratios = {name: cpu[name] / cpu["ratewatch"] for name in cpu}
        print(f"  {workload:15}" + "".join(f"{name} {cpu[name]:,.1f} ({ratios[name]:.2f})   " for name in cpu))
        is_met &= all(ratio >= TARGETS.get(name, 0) for name, ratio in ratios.items())
    return is_met


def compare_latency(upstream: Server, proxy: Server, seconds: int) -> bool:
    rounds = [
        [load(to, WORKLOADS["small calls"], seconds, 1).p99_ms for to in (upstream, proxy)] for _ in range(ROUNDS)
    ]
    direct, through = (float(statistics.median(found)) for found in zip(*rounds, strict=True))
    print(f"p99 of a small call: {direct:.3f} ms direct, {through:.3f} ms through the proxy")
    return through - direct < 1


async def hold_streams(proxy: Server, body: str) -> float:
    request = f"POST /open HTTP/1.1\r\nhost: proxy\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
    starting = asyncio.Semaphore(50)

    async def open_stream() -> asyncio.StreamWriter:
        async with starting:
            reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port, limit=1 << 20)
            writer.write(request)
            await asyncio.wait_for(reader.readuntil(b"[OPEN]"), 60)
            return writer

    writers = await asyncio.gather(*(open_stream() for _ in range(OPEN_STREAMS)))
    peak = proxy.peak_mebibytes()
    for writer in writers:
        writer.close()
    return peak


def measure_memory(agent: Server, scheme: str, prompt_bytes: int) -> bool:
    """Each stream has a connection of its own to the upstream, and has passed 500 events."""
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = (str(Path(folder, name)) for name in ("certificate", "key"))
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
        command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
        with (
            servers.upstream(*([certificate, key] if scheme == "https" else [])) as upstream,
            servers.ratewatch(f"{scheme}://127.0.0.1:{upstream.port}", agent, SSL_CERT_FILE=certificate) as proxy,
        ):
            peak = asyncio.run(hold_streams(proxy, prompt(prompt_bytes, stream=True)))
    print(f"{OPEN_STREAMS:,} open {scheme} streams with {prompt_bytes // 1000} kB prompts: {peak:.0f} MiB at the peak")
    return peak <= 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each round")
    parser.add_argument("--peers", default=",".join(TARGETS))
    parser.add_argument("--parts", default="cpu,latency,memory")
    options = parser.parse_args()
    results = []
    with contextlib.ExitStack() as stack:
        agent, upstream = stack.enter_context(servers.agent()), stack.enter_context(servers.upstream())
        proxies = {"ratewatch": stack.enter_context(servers.ratewatch(f"http://127.0.0.1:{upstream.port}", agent))}
        if "latency" in options.parts:
            results.append(compare_latency(upstream, proxies["ratewatch"], options.seconds))
        if "cpu" in options.parts:
            for name in options.peers.split(","):
                proxies[name] = stack.enter_context(getattr(servers, name)(upstream))
            results.append(compare_cpu(proxies, options.seconds))
        if "memory" in options.parts:
            results += [measure_memory(agent, *case) for case in (("http", 4000), ("https", 4000), ("https", 400_000))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
