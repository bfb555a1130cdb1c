"""Workers that each make paced calls in a row. The query of a call names its worker."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2

import ratewatch

job = json.loads(sys.argv[1])
calls = [[f"{job['provider']}/chat/completions?{worker}"] * job["calls"] for worker in range(job["workers"])]
options = {"pace": True, "max_wait": job["max_wait"] or float("inf")}


async def work_async(http, urls):
    for url in urls:
        await http.post(url, json={"model": "m"})


async def main():
    async with ratewatch.watch(httpx2.AsyncClient(timeout=60), **options) as http:
        await asyncio.gather(*(work_async(http, urls) for urls in calls))


if job["async"]:
    asyncio.run(main())
else:
    http = ratewatch.watch(httpx2.Client(timeout=60), **options)
    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(lambda urls: [http.post(url, json={"model": "m"}) for url in urls], calls))
