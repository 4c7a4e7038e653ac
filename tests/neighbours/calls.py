"""A model call through each HTTP library, and what must come of three prompts under the shared policy."""

import json
from functools import cache, partial

import boto3

from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from tests.core.wire.clients import CLIENTS, chat, fetch
from tests.support.provider import Provider

PROMPTS = ["Hello", "My card is 4111111111111111", "It is a secret"]
ANSWERS = [Provider.DEFAULT_TEXT, Provider.DEFAULT_TEXT, "Secrets stay here."]
SENT = ["Hello", "My card is [REDACTED]"]


async def _chat(post, url, prompt):
    response = await fetch(post, f"{url}/v1/chat/completions", chat(prompt))
    if response.status == 403:
        raise getattr(response.native, REFUSAL_ATTRIBUTE)
    return json.loads(response.body)["choices"][0]["message"]["content"]


@cache
def _aws():
    return boto3.Session("a", "b", region_name="us-east-1")


async def _converse(url, prompt):
    client = _aws().client("bedrock-runtime", endpoint_url=url)
    answer = client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": prompt}]}])
    return answer["output"]["message"]["content"][0]["text"]


CALLERS = {name: partial(_chat, post) for name, post in CLIENTS.items()} | {"botocore": _converse}


def prompts_at(provider):
    posted = (json.loads(request.body) for request in provider.requests if request.method == "POST")
    contents = (body["messages"][-1]["content"] for body in posted)
    return [content if isinstance(content, str) else content[0]["text"] for content in contents]
