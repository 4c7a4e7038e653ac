"""Only a call that really goes to a route counts as being there."""

import httpx
import pytest

from acs_harness import ModelRoute
from acs_harness.calls.providers import route_name_at
from tests.core.wire.clients import JSON, chat


@pytest.mark.parametrize(
    ("base", "path", "name"),
    [
        ("/own/v1", "/own/v1/chat/completions", "own"),
        ("/own/v1", "/own/api/chat", "own"),
        ("/own/v1", "/openai/v1/chat/completions", None),
        ("/own", "/own-eu/chat/completions", None),
        ("/v1", "/v1beta/models/m:generateContent", "own"),
        ("/api", "/v1/chat/completions", "own"),
        ("/openai/deployments/eu", "/openai/deployments/us/chat/completions", None),
        ("/own/v1", "", "own"),
    ],
)
def test_a_route_is_known_by_its_path_too(base, path, name):
    route = ModelRoute("https://gateway.test" + base)
    assert route_name_at({"own": route}, route.server, path) == name


def test_a_call_to_another_server_behind_the_routes_address_is_moved(guard_under, inhouse):
    routes = {"inhouse": ModelRoute(f"{inhouse.url}/own/v1")}
    with guard_under({"reroute": {"route": "inhouse"}}, routes=routes).scope():
        httpx.post(f"{inhouse.url}/openai/v1/chat/completions", content=chat(), headers=JSON)
    assert [sent.path for sent in inhouse.requests] == ["/own/v1/chat/completions"]


def test_a_call_to_a_provider_is_moved_to_a_route_of_the_same_name(guard_under, inhouse):
    outside = []
    client = httpx.Client(transport=httpx.MockTransport(outside.append))
    routes = {"other": ModelRoute(inhouse.base_url, "wrong"), "ollama": ModelRoute(inhouse.base_url, "right")}
    with guard_under({"reroute": {"route": "ollama"}}, routes=routes).scope():
        client.post("https://ollama.com/v1/chat/completions", content=chat(), headers=JSON)
    assert [sent.api_key for sent in inhouse.requests] == ["right"] and not outside
