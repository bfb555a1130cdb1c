"""Calls both official SDKs, which take their base URLs from the environment. With an argument, the hooks watch too."""

import sys

from anthropic import Anthropic
from openai import OpenAI

openai, anthropic = OpenAI(), Anthropic()
if sys.argv[1:]:
    import ratewatch

    openai, anthropic = ratewatch.watch(openai), ratewatch.watch(anthropic)

for prompt in ("CANARY " * 10, 'CANARY "model": "other"\n' * 17_000):
    reply = openai.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": prompt}])
    assert reply.choices[0].message.content == "CANARY"
    chunks = openai.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": prompt}], stream=True)
    assert len(list(chunks)) == 301
    message = anthropic.messages.create(model="claude", max_tokens=99, messages=[{"role": "user", "content": prompt}])
    assert message.usage.output_tokens == 10
    with anthropic.messages.stream(
        model="claude", max_tokens=99, messages=[{"role": "user", "content": prompt}]
    ) as stream:
        assert stream.get_final_text() == "CANARY" * 300
