import asyncio
import sys

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

url, key, prompt = sys.argv[1:]
settings = {"model": "model-1", "base_url": url, "api_key": key, "max_tokens": 100, "stream_usage": True}


async def main():
    for model in (ChatOpenAI(**settings), ChatAnthropic(**settings)):
        print(model.invoke(prompt).content)
        print((await model.ainvoke(prompt)).content)
        print([chunk.content for chunk in model.stream(prompt)])
        print([chunk.content async for chunk in model.astream(prompt)])


asyncio.run(main())
