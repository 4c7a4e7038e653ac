import certifi
import litellm
import pytest

import acs_harness_litellm
from acs_harness_litellm.installation import deactivate


@pytest.fixture(scope="module", autouse=True)
def one_trusted_root(tmp_path_factory):
    """Nothing here uses TLS, and LiteLLM loads every root for each new client."""
    path = tmp_path_factory.mktemp("trust") / "root.pem"
    path.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(path))
        yield


@pytest.fixture
def install(guardian):
    def install(**settings):
        acs_harness_litellm.install(guard := guardian.guard(**settings))
        return guard

    yield install
    deactivate()


@pytest.fixture(params=[True, False], ids=["wire", "seam"])
def wire(request):
    return request.param


@pytest.fixture(autouse=True)
def litellm_settings(monkeypatch):
    """LiteLLM keeps these for the whole process."""
    for name in ("callbacks", "success_callback", "_async_success_callback", "custom_provider_map"):
        monkeypatch.setattr(litellm, name, [])
    monkeypatch.setattr(litellm, "cache", None)
    monkeypatch.setattr(litellm, "suppress_debug_info", True)
