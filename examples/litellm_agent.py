"""LiteLLM under a Guardian. Set OPENAI_API_KEY, and ACS_HARNESS_POLICY or ACS_GUARDIAN_URL."""

from litellm import completion

import acs_harness_litellm
from acs_harness import Denied

acs_harness_litellm.install()

try:
    messages = [{"role": "user", "content": "Where is order 17?"}]
    answer = completion("openai/gpt-4.1-mini", messages, user="ada", litellm_session_id="order-17")
    print(answer.choices[0].message.content)
except Denied as refusal:
    print(f"{refusal} ({refusal.reasoning})")
