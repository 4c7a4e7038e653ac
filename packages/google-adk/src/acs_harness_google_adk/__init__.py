"""The acs-harness adapter for Google ADK: `App(name=..., root_agent=..., plugins=[ACSPlugin()])`."""

from acs_harness_google_adk.errors import ADKDenied
from acs_harness_google_adk.installation import ACSPlugin

__all__ = ["ACSPlugin", "ADKDenied"]
