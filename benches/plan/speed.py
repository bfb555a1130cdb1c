"""Times plans over 13 months of 1,000 buckets, and how long captures wait meanwhile."""

import json
import math
import sqlite3
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from planners import agent, cpu_seconds, plan, post

SCOPES, DAYS, DAY = 500, 396, 86400
QUESTIONS = [
    [],
    ["--scale", "2"],
    ["--scale", "3", "--client", "search"],
    ["--backfill", "2000000", "--tokens", "1500"],
]


def capture(at: float, account: str, r: Random) -> str:
    tokens = int(20_000 * (1.5 + math.sin(at / DAY * math.tau)) * r.lognormvariate(0, 0.4))
    headers: dict[str, int] = {}
    for name, limit, cost in [("requests", 500, 1), ("tokens", 200_000, min(tokens, 200_000))]:
        headers |= {f"x-ratelimit-limit-{name}": limit, f"x-ratelimit-remaining-{name}": limit - cost}
    client = r.choice(["checkout", "search", "batch"])
    fields = {"provider": "openai", "account": account, "client": client, "status": 200, "tokens": tokens}
    return json.dumps(fields | {"time": at, "headers": headers})


def build(folder: Path, r: Random) -> None:
    """An agent records one account, and ages it. The other accounts are copies of its rows."""
    now, path = time.time(), folder / "data/history.db"
    with agent(folder) as url:
        post(url, [capture(now - age, "0", r) for age in range(DAYS * DAY, 0, -150)])
        plan(["--agent", url])
    with closing(sqlite3.connect(path)) as database:
        database.executescript("UPDATE demand_samples SET needed_until = started + 7200")
        with agent(folder):
            stale = "SELECT count(*) FROM demand_summaries WHERE seconds < 7 * 86400 AND started < ?"
            while database.execute(stale, [now - 60 * DAY]).fetchall()[0][0]:
                time.sleep(0.2)
        copies = f"(WITH RECURSIVE c(n) AS (SELECT 1 UNION SELECT n + 1 FROM c LIMIT {SCOPES - 1}) SELECT n FROM c)"
        database.executescript(f"""
            INSERT INTO demand_buckets SELECT id + 2 * n, provider, n, model, bucket, owner, terms
                FROM demand_buckets, {copies};
            INSERT INTO demand_samples SELECT bucket + 2 * n, started, needed_until, bytes, samples
                FROM demand_samples, {copies} ORDER BY started;
            INSERT INTO demand_summaries SELECT bucket + 2 * n, started, seconds, recorded, bytes, summary
                FROM demand_summaries, {copies} ORDER BY started;
        """)
    print(f"The history takes {path.stat().st_size / 1e6:.0f} MB.\n")


def measure(url: str, title: str, flags: list[str], r: Random) -> None:
    """Posts a capture every 10 ms for as long as the plan takes."""
    waits, cpu, began = [], cpu_seconds(url), time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(plan, ["--agent", url], "--since", "13months", *flags)
        while not answer.done():
            sent = time.perf_counter()
            post(url, [capture(time.time(), "0", r)])
            waits.append(1e3 * (time.perf_counter() - sent))
            time.sleep(0.01)
    seconds, meanwhile = time.perf_counter() - began, f"{statistics.median(waits):.1f} ms, {max(waits):.0f} ms"
    print(f"| {title} | {len(answer.result())} | {seconds:.2f} s | {cpu_seconds(url) - cpu:.2f} s | {meanwhile} |")


def main() -> None:
    r = Random(1)
    with TemporaryDirectory() as name:
        build(Path(name), r)
        print("| Plan | Buckets | Time | Its CPU time | A capture meanwhile: median, slowest |\n|---|---|---|---|---|")
        with agent(Path(name)) as url:
            plan(["--agent", url])
            for flags in QUESTIONS:
                measure(url, f"`{' '.join(['plan', *flags])}`", flags, r)
            now = time.time()
            post(url, [capture(now - age, str(scope), r) for age in range(900, 0, -1) for scope in range(SCOPES)])
            measure(url, "Right after a backlog of 15 minutes, with a call each second on each bucket", [], r)


if __name__ == "__main__":
    main()
