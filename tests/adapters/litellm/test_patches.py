"""A LiteLLM whose private names have changed is refused."""

import enum
import re
from pathlib import Path

import litellm
import pytest
from litellm.proxy.rust_forward.mode import SUPERVISED_ENV
from litellm.router_rust.core import RustCore
from litellm.rust_bridge import catalog

from acs_harness import ConfigError
from acs_harness_litellm.patches import PATCHES
from acs_harness_litellm.proxy import ACSCallback

# Their entry points store or fetch things, or reach a model through an entry point that is listed.
NO_MODEL_OF_THEIR_OWN = {
    *(
        "a2a_protocol.main",
        "containers.endpoint_factory",
        "containers.main",
        "files.main",
        "fine_tuning.main",
    ),
    *("interactions.agents.main", "rag.main", "sandbox.main", "search.main", "skills.main"),
    *("vector_store_files.main", "vector_stores.main", "proxy.mcp_server.operations"),
}


def test_a_missing_name(install, monkeypatch):
    monkeypatch.delattr(RustCore, "_drive")
    with pytest.raises(ConfigError, match=r"RustCore._drive is gone. Install litellm>=1"):
        install()


def test_a_changed_signature(install, monkeypatch):
    monkeypatch.setattr(catalog, "rollout", lambda route: None)
    with pytest.raises(ConfigError, match="no longer takes context"):
        install()


def test_a_new_kind_of_call_from_rust(install, monkeypatch):
    monkeypatch.setattr(catalog, "Route", enum.Enum("Route", {"OCR": "ocr", "SPEECH": "speech"}))
    with pytest.raises(ConfigError, match="from Rust: speech"):
        install()


def test_a_proxy_behind_the_rust_gateway(guardian, monkeypatch):
    monkeypatch.setenv(SUPERVISED_ENV, "{}")
    with pytest.raises(ConfigError, match="Unset LITELLM_RUST_FIRST"):
        ACSCallback(guardian.guard())


def test_every_module_with_entry_points_is_accounted_for():
    root = Path(litellm.__file__).parent
    decorated = re.compile(rb"^ *@(?:wrapper_)?client$", re.MULTILINE)
    found = {
        ".".join(path.relative_to(root).with_suffix("").parts)
        for path in root.rglob("*.py")
        if b"client\n" in (source := path.read_bytes()) and decorated.search(source)
    }
    listed = {
        hook.target.partition(":")[0].removeprefix("litellm.")
        for patch in PATCHES.declared
        for hook in patch.hooks
    }
    assert found - listed == NO_MODEL_OF_THEIR_OWN
