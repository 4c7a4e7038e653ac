"""A Guard's connections to a real server, sync and async: TLS, large replies and a server that hangs up."""

import asyncio
import ssl

import pytest
import trustme

from acs_harness import Denied, Guard
from tests.core.toy import ToyModel
from tests.guardian.client import KEY_ID, SECRET


@pytest.fixture(params=["sync", "async"])
def ask(request):
    """Puts one model call to a Guard. Async calls share an event loop, and so its connections."""

    def ask_sync(guard, model):
        with guard.scope():
            return model.ask()

    async def ask_async(guard, model):
        async with guard.scope():
            return await model.aask()

    with asyncio.Runner() as loop:
        yield ask_sync if request.param == "sync" else lambda *given: loop.run(ask_async(*given))


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return authority


@pytest.fixture
def secure_server(authority, write_policy, serve, tmp_path):
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    return serve(write_policy(), "--tls-cert", tmp_path / "server.pem", verify=trust)


def test_tls_works_and_outlasts_a_restart_of_the_server(ask, secure_server, tmp_path, cleanup):
    guard = Guard(url=secure_server.url, secret=SECRET, key_id=KEY_ID, verify=tmp_path / "ca.pem")
    cleanup.callback(guard.close)
    assert [ask(guard, ToyModel()) for _ in range(2)] == ["Fine."] * 2
    secure_server.kill()
    secure_server.start()
    assert ask(guard, ToyModel()) == "Fine."


async def test_an_untrusted_certificate_is_refused(secure_server):
    guard, model = Guard(url=secure_server.url, secret=SECRET, key_id=KEY_ID), ToyModel()
    assert not await guard.aping()
    with pytest.raises(Denied) as caught:
        async with guard.scope():
            await model.aask()
    assert "CERTIFICATE_VERIFY_FAILED" in caught.value.reasoning
    assert model.received == []


def test_a_reply_of_megabytes_arrives_whole(ask, guardian):
    text = "word " * 600_000
    guardian.on("modelCallResult").redact("Fine.", text)
    assert ask(guardian.guard(send_content=True), ToyModel()) == text


def test_a_bug_on_the_way_to_the_guardian_blocks_under_any_posture(ask, guardian, monkeypatch):
    guard, model = guardian.guard(on_failure="proceed", on_startup_failure="proceed"), ToyModel()
    monkeypatch.setattr("httpcore.Request", None)
    with pytest.raises(Denied) as caught:
        ask(guard, model)
    assert caught.value.failure == "observed_agent_error" and "TypeError" in caught.value.reasoning
    assert model.received == []
