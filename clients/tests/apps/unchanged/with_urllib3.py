import sys

import urllib3

url, key, prompt = sys.argv[1:]
http = urllib3.PoolManager(retries=urllib3.Retry(9, status_forcelist=[429], allowed_methods=None, backoff_factor=0.02))
headers = {"Authorization": f"Bearer {key}", "Accept-Encoding": "gzip"}
for is_stream, preloads in [(False, True), (True, True), (False, False), (True, False)]:
    body = {"model": "model-1", "messages": [prompt], "max_tokens": 100, "stream": is_stream}
    response = http.request("POST", f"{url}/chat/completions", json=body, headers=headers, preload_content=preloads)
    print(response.data if preloads else b"".join(response.stream(7)))
