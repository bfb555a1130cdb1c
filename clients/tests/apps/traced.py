"""Makes a call with each library under OpenTelemetry, and prints how many spans there were."""

import asyncio
import sys

import aiohttp
import httpx
import requests
import urllib3
from opentelemetry.instrumentation.aiohttp_client import AioHttpClientInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.instrumentation.requests import RequestsInstrumentor
from opentelemetry.instrumentation.urllib3 import URLLib3Instrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import ratewatch

url, spans, tracer = f"{sys.argv[1]}/users/someone", InMemorySpanExporter(), TracerProvider()
tracer.add_span_processor(SimpleSpanProcessor(spans))
for instrumentor in (AioHttpClientInstrumentor, HTTPXClientInstrumentor, RequestsInstrumentor, URLLib3Instrumentor):
    instrumentor().instrument(tracer_provider=tracer)
ratewatch.instrument()


async def main():
    httpx.get(url)
    requests.get(url)
    urllib3.request("GET", url)
    async with aiohttp.ClientSession() as session:
        await session.get(url)


asyncio.run(main())
ratewatch.flush(60)
print(len(spans.get_finished_spans()))
