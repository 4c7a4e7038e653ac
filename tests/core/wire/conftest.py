import pytest

from acs_harness.wire import gate
from tests.core.wire.clients import CLIENTS
from tests.support.provider import bedrock, ollama


@pytest.fixture(autouse=True)
def every_format(provider, inhouse):
    for server in (provider, inhouse):
        server.formats += [bedrock, ollama]
    # A later provider may get the port of one that rejected `stream_options`.
    gate._not_to_ask_for_usage.clear()


@pytest.fixture(params=CLIENTS)
def post(request):
    """One HTTP library: `async with post(url, body) as response`."""
    return CLIENTS[request.param]
