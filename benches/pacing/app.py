"""An application on the real OpenAI SDK that knows nothing of ratewatch. Its job comes as JSON on standard input."""

import itertools
import json
import sys
import threading
import time

import openai


def main() -> None:
    completions = openai.OpenAI().chat.completions
    print("ready", flush=True)
    job = json.loads(sys.stdin.readline())
    sizes = itertools.cycle(job["sizes"])

    def call() -> None:
        try:
            completions.create(
                model="gpt-4o", messages=[{"role": "user", "content": "word" * next(sizes)}], user=job["name"]
            )
        except openai.RateLimitError:
            return

    def work() -> None:
        while True:
            call()

    for _ in range(job["workers"]):
        threading.Thread(target=work, daemon=True).start()
    while True:
        if job["gap"]:
            threading.Thread(target=call, daemon=True).start()
        time.sleep(job["gap"] or 60)


if __name__ == "__main__":
    main()
