"""No framework and no adapter: every model call inside the scope is judged.

ACS_HARNESS_POLICY=examples/policy.yaml OPENAI_API_KEY=... python examples/plain_sdk.py
"""

from openai import OpenAI

from acs_harness import Denied, Guard

guard = Guard()
client = OpenAI()

try:
    with guard.scope(user="user-42"):
        reply = client.chat.completions.create(
            model="gpt-4.1-mini",
            messages=[{"role": "user", "content": "Is 4111 1111 1111 1111 a valid card?"}],
        )
    print(reply.choices[0].message.content)
except Denied as denied:
    print(denied, denied.reason_codes)
