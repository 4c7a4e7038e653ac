"""Every HTTP library behind one async interface. The sync ones simply block."""

import json
import ssl
import urllib.error
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
import httpx
import httpx2
import requests
import urllib3

from tests.support.provider import Answer, Received
from tests.support.provider import chat as chat_format

JSON = {"content-type": "application/json"}
# Loading the system's certificates for each client would take most of these tests' time.
NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@dataclass
class Response:
    status: int
    reason: str
    headers: Any
    # Decompressed where the library does that.
    chunks: AsyncIterator[bytes]
    native: Any
    body: bytes = b""

    async def read(self):
        """What came before an error stays in `body`."""
        async for chunk in self.chunks:
            self.body += chunk
        return self.body

    async def read_until(self, text):
        while text not in self.body:
            self.body += await anext(self.chunks)


def chat(prompt="Hello", **fields):
    body = {"model": "main-model", "messages": [{"role": "user", "content": prompt}], **fields}
    return json.dumps(body, indent=1).encode()


def chat_url(provider):
    return f"{provider.base_url}/chat/completions"


def rendered(text, **fields):
    request, answer = Received("POST", "", "", {}, chat(**fields)), Answer(text, model="m", id="fixed")
    if fields.get("stream"):
        return b"".join(part for part in chat_format.stream(request, answer) if isinstance(part, bytes))
    return json.dumps(chat_format.plain(request, answer)).encode()


async def fetch(post, url, body, **options):
    async with post(url, body, **options) as response:
        await response.read()
    return response


async def each(items):
    if hasattr(items, "__aiter__"):
        async for item in items:
            yield item
    else:
        for item in items:
            yield item


@asynccontextmanager
async def _httpx(library, url, body, headers=JSON, timeout=30):
    with (
        library.Client(verify=NO_TRUST, timeout=timeout, follow_redirects=True) as client,
        client.stream("POST", url, content=body, headers=headers) as got,
    ):
        yield Response(got.status_code, got.reason_phrase, got.headers, each(got.iter_bytes()), got)


@asynccontextmanager
async def _httpx_async(library, url, body, headers=JSON, timeout=30):
    body = body if isinstance(body, bytes) else each(body)
    async with (
        library.AsyncClient(verify=NO_TRUST, timeout=timeout, follow_redirects=True) as client,
        client.stream("POST", url, content=body, headers=headers) as got,
    ):
        yield Response(got.status_code, got.reason_phrase, got.headers, got.aiter_bytes(), got)


@asynccontextmanager
async def _aiohttp(url, body, headers=JSON, timeout=30):
    body = body if isinstance(body, bytes) else each(body)
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=timeout)) as session,
        session.post(url, data=body, headers=headers) as got,
    ):
        yield Response(got.status, got.reason, got.headers, got.content.iter_any(), got)


@asynccontextmanager
async def _requests(url, body, headers=JSON, timeout=30):
    with requests.post(url, data=body, headers=headers, timeout=timeout, stream=True) as got:
        yield Response(got.status_code, got.reason, got.headers, each(got.iter_content(4096)), got)


@asynccontextmanager
async def _urllib3(url, body, headers=JSON, timeout=30):
    options = {"timeout": timeout, "preload_content": False, "retries": _REDIRECTS_ONLY}
    with (
        urllib3.PoolManager() as pools,
        closing(pools.request("POST", url, body=body, headers=headers, **options)) as got,
    ):
        yield Response(got.status, got.reason, got.headers, each(got.stream()), got)


@asynccontextmanager
async def _urllib(url, body, headers=JSON, timeout=30):
    try:
        got = _OPENER.open(urllib.request.Request(url, body, headers), timeout=timeout)
    except urllib.error.HTTPError as error:
        got = error
    with got:
        yield Response(got.status, got.reason, got.headers, each(iter(partial(got.read1, 4096), b"")), got)


_REDIRECTS_ONLY = urllib3.Retry(None, connect=False, read=False, redirect=3, other=0)
_OPENER = urllib.request.build_opener(urllib.request.HTTPSHandler(context=NO_TRUST))
CLIENTS = {
    "httpx": partial(_httpx, httpx),
    "httpx-async": partial(_httpx_async, httpx),
    "httpx2": partial(_httpx, httpx2),
    "httpx2-async": partial(_httpx_async, httpx2),
    "aiohttp": _aiohttp,
    "requests": _requests,
    "urllib3": _urllib3,
    "urllib": _urllib,
}
