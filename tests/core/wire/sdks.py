"""Each provider's own SDK, as a function that yields every object that the SDK parsed."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import anthropic
import boto3
import botocore.config
import ollama
import openai
from google import genai

from tests.core.wire.clients import NO_TRUST, each

FIRST_KEY = "first-key"
AWS_KEY_ID, AWS_SECRET = "AKIAFIRST", "first-secret"
MODEL = "main-model"


@dataclass(frozen=True)
class Sdk:
    # call(provider, prompt, stream)
    call: Callable
    # What precedes the API's path, for a route.
    version: str
    # Bedrock's Converse does not say which model answered.
    names_model: bool = True


async def parsed(sdk, provider, prompt="Hello", *, stream, into=None):
    """All that the SDK gave, as one text to search."""
    items = [] if into is None else into
    async for item in sdk.call(provider, prompt, stream):
        items.append(dump(item))
    return "\n".join(items)


def dump(item):
    if hasattr(item, "model_dump"):
        item = item.model_dump(exclude={"sdk_http_response"}, warnings=False)
    return json.dumps({key: value for key, value in item.items() if key != "ResponseMetadata"}, default=str)


def _user(prompt):
    return [{"role": "user", "content": prompt}]


def _all(result, stream):
    return each(result if stream else [result])


def _openai_client(provider):
    http = openai.DefaultHttpxClient(verify=NO_TRUST)
    return openai.OpenAI(
        base_url=provider.base_url, api_key=FIRST_KEY, organization="first", http_client=http
    )


async def _chat(provider, prompt, stream):
    with _openai_client(provider) as client:
        result = client.chat.completions.create(model=MODEL, messages=_user(prompt), stream=stream)
        async for item in _all(result, stream):
            yield item


async def _responses(provider, prompt, stream):
    http = openai.DefaultAsyncHttpxClient(verify=NO_TRUST)
    async with openai.AsyncOpenAI(base_url=provider.base_url, api_key=FIRST_KEY, http_client=http) as client:
        async for item in _all(
            await client.responses.create(model=MODEL, input=prompt, stream=stream), stream
        ):
            yield item


async def _anthropic(provider, prompt, stream):
    http = anthropic.DefaultHttpxClient(verify=NO_TRUST)
    with anthropic.Anthropic(base_url=provider.url, api_key=FIRST_KEY, http_client=http) as client:
        result = client.messages.create(model=MODEL, max_tokens=99, messages=_user(prompt), stream=stream)
        async for item in _all(result, stream):
            yield item


def gemini_client(provider):
    options = {
        "client_args": {"verify": NO_TRUST},
        "async_client_args": {"ssl": NO_TRUST, "verify": NO_TRUST},
    }
    return genai.Client(api_key=FIRST_KEY, http_options={"base_url": provider.url, **options})


async def _gemini(provider, prompt, stream):
    with gemini_client(provider) as client:
        generate = client.models.generate_content_stream if stream else client.models.generate_content
        async for item in _all(generate(model=MODEL, contents=prompt), stream):
            yield item


async def _gemini_on_aiohttp(provider, prompt, stream):
    whole = gemini_client(provider)
    async with whole.aio as client:
        generate = client.models.generate_content_stream if stream else client.models.generate_content
        async for item in _all(await generate(model=MODEL, contents=prompt), stream):
            yield item


async def _ollama(provider, prompt, stream):
    client = ollama.Client(provider.url, headers={"authorization": f"Bearer {FIRST_KEY}"}, verify=NO_TRUST)
    async for item in _all(client.chat(MODEL, _user(prompt), stream=stream), stream):
        yield item


_aws = cache(partial(boto3.Session, AWS_KEY_ID, AWS_SECRET, "first-token", "us-east-1"))


def bedrock_client(provider, attempts=1):
    config = botocore.config.Config(retries={"mode": "standard", "total_max_attempts": attempts})
    return _aws().client("bedrock-runtime", endpoint_url=provider.url, config=config)


async def _converse(provider, prompt, stream):
    client = bedrock_client(provider)
    request = {"modelId": MODEL, "messages": [{"role": "user", "content": [{"text": prompt}]}]}
    for item in client.converse_stream(**request)["stream"] if stream else [client.converse(**request)]:
        yield item


async def _invoke(provider, prompt, stream):
    client = bedrock_client(provider)
    body = json.dumps(
        {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": _user(prompt)}
    )
    if stream:
        for event in client.invoke_model_with_response_stream(modelId=MODEL, body=body)["body"]:
            yield json.loads(event["chunk"]["bytes"])
    else:
        yield json.loads(client.invoke_model(modelId=MODEL, body=body)["body"].read())


SDKS = {
    "chat": Sdk(_chat, "/v1"),
    "responses": Sdk(_responses, "/v1"),
    "anthropic": Sdk(_anthropic, "/v1"),
    "gemini": Sdk(_gemini, "/v1beta"),
    "gemini-aiohttp": Sdk(_gemini_on_aiohttp, "/v1beta"),
    "ollama": Sdk(_ollama, ""),
    "converse": Sdk(_converse, "", names_model=False),
    "invoke": Sdk(_invoke, ""),
}
