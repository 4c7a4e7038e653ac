"""Refuses live sessions and hosted agents, in which no call can be held for a verdict."""

from acs_harness_google_adk.patches import PATCHES

LIVE = "A live session cannot be judged call by call. Use run_async without support_cfc."

PATCHES.refuse("google.genai.live:AsyncLive.connect(model)", LIVE)
PATCHES.refuse("google.adk.models.base_llm:BaseLlm.connect(llm_request)", LIVE, position="first")
for _module, _kind in (
    ("agents._managed_agent", "ManagedAgent"),
    ("labs.antigravity._antigravity_agent", "AntigravityAgent"),
):
    PATCHES.refuse(
        f"google.adk.{_module}:{_kind}._run_async_impl(ctx)",
        f"{_kind} calls its model from another process, where no call can be judged. Use an LlmAgent.",
        when="optional",
    )
