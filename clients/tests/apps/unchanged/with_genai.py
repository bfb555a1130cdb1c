import asyncio
import sys

from google import genai

url, key, prompt = sys.argv[1:]
retries = {"attempts": 5, "initial_delay": 0.03, "jitter": 0.01}
client = genai.Client(api_key=key, http_options={"base_url": url, "retry_options": retries})
call = {"model": "model-1", "contents": prompt, "config": {"max_output_tokens": 100}}


async def main():
    for _ in range(2):
        print(client.models.generate_content(**call).text)
        print([chunk.text for chunk in client.models.generate_content_stream(**call)])
        print((await client.aio.models.generate_content(**call)).text)
        print([chunk.text async for chunk in await client.aio.models.generate_content_stream(**call)])
    await client.aio.aclose()


asyncio.run(main())
