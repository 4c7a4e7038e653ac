import itertools
import textwrap
from contextlib import ExitStack

import httpx
import pytest
import redis
from starlette.testclient import TestClient

from acs_harness import Guard, ModelRoute
from acs_harness_guardian import EmbeddedGuardian
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.server.app import create_app
from tests.guardian.client import KEY_ID, SECRET, Session, over_http
from tests.guardian.fleet import Fleet
from tests.guardian.processes import RedisServer, Replicas, Served


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def write_policy(tmp_path):
    """Takes the lines of the `rules` list, and any other top-level keys as `head`."""
    numbers = itertools.count()

    def write(rules="[]", head="", path=None, version=1):
        path = path or tmp_path / f"policy-{next(numbers)}.yaml"
        body = textwrap.indent(textwrap.dedent(rules).strip(), "  ")
        path.write_text(f"version: {version}\n{head}\nrules:\n{body}\n", encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"))
    yield server
    server.kill()


@pytest.fixture
def redis_url(shared_redis):
    with redis.Redis.from_url(shared_redis.url) as client:
        client.flushall()
    return shared_redis.url


@pytest.fixture
def state_in(request, tmp_path):
    """The `--state` value for a kind of store."""

    def locate(kind):
        if kind == "redis":
            return request.getfixturevalue("redis_url")
        return str(tmp_path / "state.db") if kind == "sqlite" else ""

    return locate


@pytest.fixture
def embed(monkeypatch, cleanup):
    def make(policy, state=""):
        monkeypatch.setenv("ACS_HARNESS_STATE", state)
        embedded = EmbeddedGuardian(policy, routes=frozenset({"inhouse", "eu"}))
        cleanup.callback(embedded.close)
        return embedded

    return make


@pytest.fixture
def app_client(cleanup):
    """The server's application, called in this process."""

    def make(policy, state=""):
        return cleanup.enter_context(TestClient(create_app(str(policy), Keyring({KEY_ID: SECRET}), state)))

    return make


@pytest.fixture
def fleet_under(write_policy, state_in, cleanup):
    return lambda rules="[]", store="memory": Fleet(write_policy(rules), state_in(store), cleanup)


@pytest.fixture
def serve(cleanup):
    def start(policy, *options, **settings):
        server = Served(policy, *options, **settings)
        cleanup.callback(server.kill)
        cleanup.callback(server.client.close)
        return server

    return start


@pytest.fixture
def replicas(cleanup):
    """Servers in this process behind one address, each with the given state."""

    def start(policy, *states):
        apps = [create_app(str(policy), Keyring({KEY_ID: SECRET}), state) for state in states]
        return cleanup.enter_context(Replicas(apps))

    return start


@pytest.fixture
def guard_at(inhouse, cleanup, monkeypatch):
    """A Guard with the route `inhouse`, for a policy file or for a server."""

    def make(where, state="", **settings):
        monkeypatch.setenv("ACS_HARNESS_STATE", state)
        if hasattr(where, "url"):
            settings |= {"url": where.url, "secret": SECRET, "key_id": KEY_ID}
        else:
            settings["policy_file"] = where
        guard = Guard(**{"routes": {"inhouse": ModelRoute(inhouse.base_url, "inhouse-key")}} | settings)
        cleanup.callback(guard.close)
        return guard

    return make


@pytest.fixture
def post(provider):
    """Makes a model call, to `provider` unless another is given."""
    with httpx.Client(verify=False, timeout=60, limits=httpx.Limits(max_connections=None)) as client:

        def send(messages="Hi", *, to=provider, **options):
            messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
            body = {"model": "gpt-4.1-mini", "messages": messages} | options
            return client.post(f"{to.base_url}/chat/completions", json=body).raise_for_status()

        yield send


@pytest.fixture(params=["embedded-memory", "served-memory", "embedded-sqlite", "served-redis"])
def judge(request, write_policy, state_in, embed, app_client):
    """Makes a Guardian for some rules. A test that uses this runs embedded and served, on every store."""
    form, store = request.param.split("-")

    def make(rules="[]", head="", version=1):
        policy, state = write_policy(rules, head, version=version), state_in(store)
        return embed(policy, state).handle if form == "embedded" else over_http(app_client(policy, state))

    return make


@pytest.fixture
def session_under(judge):
    return lambda rules="[]", head="", **caller: Session(judge(rules, head), **caller).start()
