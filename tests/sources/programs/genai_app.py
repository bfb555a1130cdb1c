"""Calls OpenAI's SDK under OpenInference or OpenLLMetry: a chat, a response, and a call that is out of credit."""

import contextlib
import importlib
import sys

import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.httpx import HTTPX2ClientInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=600_000))
trace.set_tracer_provider(provider)
HTTPX2ClientInstrumentor().instrument()
importlib.import_module(sys.argv[2]).OpenAIInstrumentor().instrument()

client = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key="sk-CANARY-KEY", max_retries=1)
client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "CANARY-PROMPT"}])
client.responses.create(model="o3", input="CANARY-PROMPT")
with contextlib.suppress(openai.RateLimitError):
    client.responses.create(model="unpaid", input="CANARY-PROMPT")
