import json
import sys

import boto3
from botocore.config import Config

url, _, prompt = sys.argv[1:]
bedrock = boto3.client("bedrock-runtime", endpoint_url=url, config=Config(retries={"max_attempts": 9}))
converse = {"modelId": "model-1", "messages": [{"role": "user", "content": [{"text": prompt}]}]}
converse["inferenceConfig"] = {"maxTokens": 100}
invoke = {"modelId": "model-1", "body": json.dumps({"messages": [prompt], "max_tokens": 100})}

print(bedrock.converse(**converse)["output"])
print(list(bedrock.converse_stream(**converse)["stream"]))
print(json.load(bedrock.invoke_model(**invoke)["body"]))
print(list(bedrock.invoke_model_with_response_stream(**invoke)["body"]))
