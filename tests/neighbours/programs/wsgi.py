"""A WSGI application. The path says where the model is called from, and the body is the prompt."""

import http.client
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import gevent
import gevent.pool
from asking import ask, post

from acs_harness import Denied, Guard, ModelRoute


def in_a_thread(prompt):
    with ThreadPoolExecutor() as pool:
        return pool.submit(post, prompt).result()


def with_no_gate():
    base_url = os.environ["OPENAI_BASE_URL"]
    try:
        with Guard(routes={"inhouse": ModelRoute(base_url)}).scope():
            http.client.HTTPConnection(urlsplit(base_url).netloc).request("POST", "/v1/chat/completions")
    except Denied as refusal:
        return refusal.reasoning
    return "It left."


SENDERS = {
    "/direct": post,
    "/thread": in_a_thread,
    "/greenlet": lambda prompt: gevent.spawn(post, prompt).get(),
    "/pool": lambda prompt: gevent.pool.Pool(2).map(post, [prompt])[0],
}


def app(environ, start_response):
    send = SENDERS.get(environ["PATH_INFO"])
    said = ask(environ["wsgi.input"].read().decode(), send) if send else with_no_gate()
    start_response("200 OK", [])
    return [said.encode()]
