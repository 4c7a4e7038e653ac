"""What a server's workers do. The Guard has a connection to the Guardian before any of them is forked."""

import os

import requests

from acs_harness import Denied, Guard

guard = Guard()
guard.ping()


def post(prompt):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    response = requests.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body)
    response.raise_for_status()
    return response.json()["choices"][0]["message"]["content"]


def ask(prompt, send=post):
    try:
        with guard.scope():
            return send(prompt)
    except Denied as refusal:
        return refusal.reasoning
