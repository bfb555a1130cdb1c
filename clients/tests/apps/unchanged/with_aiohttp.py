import asyncio
import sys

import aiohttp

url, key, prompt = sys.argv[1:]


async def retry(request, handler):
    while (response := await handler(request)).status == 429:
        response.release()
        await asyncio.sleep(0.03)
    return response


async def main():
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}, middlewares=[retry]) as session:
        for is_stream in (False, True, False, True):
            body = {"model": "model-1", "messages": [prompt], "max_tokens": 100, "stream": is_stream}
            async with session.post("/chat/completions", json=body) as response:
                print([line async for line in response.content] if is_stream else await response.json())


asyncio.run(main())
