"""One mock for OpenAI, Anthropic, Gemini, Bedrock and GitHub, which enforces a limit and keeps a ledger."""

import base64
import gzip
import json
import struct
import threading
import time
import zlib
from collections import Counter

from servers import CANARY, INPUT_TOKENS, OUTPUT_TOKENS, PROMPT, Server, anthropic_reply, openai_reply

LIMIT = 2
# The quota comes back this long after it first refuses a call, so that the slowest client still meets a refusal.
RESET_SECONDS = 0.02
REPLY = f"{CANARY} reply"


def aws_event(kind, payload, is_exception=False):
    """One message of an AWS event stream."""
    named = {":exception-type": kind, ":message-type": "exception"} if is_exception else {":event-type": kind}
    named = {":message-type": "event", ":content-type": "application/json"} | named
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(payload, separators=(",", ":")).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


class OpenAi:
    def headers(self, left):
        limits = {"limit": LIMIT, "remaining": left, "reset": "20ms"}
        return {"openai-organization": "org-a"} | {f"x-ratelimit-{name}-requests": n for name, n in limits.items()}

    def refusal(self):
        error = {"message": f"Rate limit reached for {PROMPT}", "type": "requests", "code": "rate_limit_exceeded"}
        return 429, {"error": error}, self.headers(0) | {"retry-after-ms": 25}

    def reply(self, request):
        return openai_reply(json.loads(request.body).get("stream"))


class Anthropic:
    def headers(self, left):
        limits = {"limit": LIMIT, "remaining": left}
        return {f"anthropic-ratelimit-requests-{name}": n for name, n in limits.items()}

    def refusal(self):
        error = {"type": "error", "error": {"type": "rate_limit_error", "message": PROMPT}}
        return 429, error, self.headers(0) | {"retry-after-ms": 25}

    def reply(self, request):
        return anthropic_reply(json.loads(request.body).get("stream"))


class Gemini:
    def headers(self, _):
        return {}

    def refusal(self):
        return 429, {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": PROMPT}}, {}

    def reply(self, request):
        first = {"candidates": [{"content": {"role": "model", "parts": [{"text": REPLY}]}}]}
        first["usageMetadata"] = {"promptTokenCount": INPUT_TOKENS}
        last = first | {"usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}}
        return [f"data: {json.dumps(event)}\r\n\r\n" for event in (first, last)] if "stream" in request.path else last


class Bedrock:
    def headers(self, _):
        return {}

    def refusal(self):
        return 429, {"message": "Too many requests, please wait."}, {"x-amzn-errortype": "ThrottlingException"}

    def reply(self, request):
        usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS, "totalTokens": 42}
        if request.path.endswith("/converse"):
            message = {"role": "assistant", "content": [{"text": REPLY}]}
            return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage, "metrics": {}}
        if request.path.endswith("/converse-stream"):
            delta = {"contentBlockIndex": 0, "delta": {"text": REPLY}}
            return [aws_event("contentBlockDelta", delta), aws_event("metadata", {"usage": usage})]
        if request.path.endswith("/invoke"):
            return anthropic_reply(is_stream=False)
        metrics = {"inputTokenCount": INPUT_TOKENS, "outputTokenCount": OUTPUT_TOKENS}
        chunks = [{"delta": {"text": REPLY}}, {"type": "message_stop", "amazon-bedrock-invocationMetrics": metrics}]
        return [aws_event("chunk", {"bytes": base64.b64encode(json.dumps(one).encode()).decode()}) for one in chunks]


class GitHub:
    def headers(self, left):
        limits = {"limit": LIMIT, "remaining": left, "reset": int(time.time()), "resource": "core"}
        return {"x-github-request-id": "1"} | {f"x-ratelimit-{name}": n for name, n in limits.items()}

    def refusal(self):
        return 403, {"message": f"API rate limit exceeded for {CANARY}."}, self.headers(0)

    def reply(self, _):
        return {"login": REPLY}


APIS = {
    "/chat/completions": OpenAi(),
    "/v1/messages": Anthropic(),
    "/models/": Gemini(),
    "/model/": Bedrock(),
    "/users/": GitHub(),
}


class Api(Server):
    """Any other path is an internal service, with no limit."""

    def __init__(self):
        self.ledger = Counter()
        self._lock = threading.Lock()
        self._left, self._reset_at = LIMIT, None
        super().__init__()

    def _admit(self):
        """How many calls are left after this one, or None if it is refused."""
        now = time.monotonic()
        if self._reset_at and now >= self._reset_at:
            self._left, self._reset_at = LIMIT, None
        if self._left == 0:
            self._reset_at = self._reset_at or now + RESET_SECONDS
            return None
        self._left -= 1
        return self._left

    def answer(self, handler, request):
        api = next((api for part, api in APIS.items() if part in request.path), None)
        if api is None:
            return handler.reply(200, {"internal": REPLY})
        with self._lock:
            left = self._admit()
            self.ledger.update(responses=1, throttles=left is None)
            if left is not None and not isinstance(api, GitHub):
                self.ledger.update(input_tokens=INPUT_TOKENS, output_tokens=OUTPUT_TOKENS)
        if left is None:
            return handler.reply(*api.refusal())
        reply, headers = api.reply(request), api.headers(left)
        if isinstance(reply, list):
            kind = {"content-type": "application/vnd.amazon.eventstream"} if isinstance(api, Bedrock) else {}
            return handler.stream(headers | kind, reply)
        if "gzip" in request.headers.get("accept-encoding", ""):
            reply, headers = gzip.compress(json.dumps(reply).encode()), headers | {"content-encoding": "gzip"}
        return handler.reply(200, reply, headers)
