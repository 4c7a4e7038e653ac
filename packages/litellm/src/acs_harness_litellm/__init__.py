"""Puts every model call that LiteLLM makes before an ACS Guardian."""

from acs_harness_litellm.errors import LiteLLMDenied
from acs_harness_litellm.installation import install

__all__ = ["LiteLLMDenied", "install"]
