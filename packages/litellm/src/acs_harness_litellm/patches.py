"""The library that the adapter patches, and the private names that it only reads."""

from __future__ import annotations

from acs_harness.adapter import Library, Patches

LITELLM = Library("litellm", ">=1.114.2,<2")
PATCHES = Patches({"litellm": LITELLM, "starlette": Library("starlette", ">=1,<2")})
_STREAM = "litellm.litellm_core_utils.streaming_handler:CustomStreamWrapper"

PATCHES.read(
    f"{_STREAM}.fetch_{{,sync_}}stream",
    why="A Gemini stream is sent by these, so a stream's stand-in calls them inside the Run",
)
_CACHES_STREAM = PATCHES.read(
    f"{_STREAM}.cache_streaming_response", why="A stream that has no verdict yet is kept out of the cache"
)


@PATCHES.also_check
def _check_stream_cache() -> None:
    if "llm_caching_handler" not in _CACHES_STREAM.hooks[0].check().__code__.co_names:
        raise LITELLM.changed("its streams no longer reach the cache through llm_caching_handler")
