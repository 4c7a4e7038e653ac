"""Failovers, and stores that cannot be written or that evict."""

import resource

import pytest
import redis

from acs_harness.cli import main
from tests.guardian.client import KEY_ID, SECRET, Session, over_http, overrides
from tests.guardian.processes import RedisServer, wait_until
from tests.guardian.relay import Relay

PER_USER = "- {id: spend, budget: {tokens: 1000, per: user}}"


@pytest.fixture
def start_redis(tmp_path, cleanup):
    def start(*settings):
        server = RedisServer(tmp_path, *settings)
        cleanup.callback(server.kill)
        server.client = cleanup.enter_context(redis.Redis.from_url(server.url))
        return server

    return start


@pytest.fixture
def pair(start_redis):
    primary = start_redis()
    replica = start_redis(f"replicaof 127.0.0.1 {primary.port}")
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    return primary, replica


def session_that_spent_600(client, replica):
    session = Session(over_http(client), user="ada").start()
    session.call(tokens=500, max_tokens=100)
    wait_until(lambda: replica.client.keys("acs-harness:budget:*"))
    return session


def test_a_failover_behind_one_address_loses_no_step(write_policy, app_client, pair, cleanup):
    primary, replica = pair
    address = cleanup.enter_context(Relay(primary.port))
    session = session_that_spent_600(app_client(write_policy(PER_USER), address.url), replica)
    replica.client.replicaof("NO", "ONE")
    primary.client.replicaof("127.0.0.1", replica.port)
    address.target = replica.port
    assert overrides(session.call(tokens=0)) == {"max_tokens": 400}


def test_sentinel_leads_to_the_new_primary(write_policy, app_client, pair, start_redis):
    primary, replica = pair
    sentinel = start_redis(
        f"sentinel monitor acs 127.0.0.1 {primary.port} 1",
        "sentinel down-after-milliseconds acs 500",
        "sentinel failover-timeout acs 2000",
    )
    gone = start_redis()
    gone.kill()
    client = app_client(
        write_policy(PER_USER), f"redis+sentinel://127.0.0.1:{gone.port},127.0.0.1:{sentinel.port}/acs/0"
    )
    session = session_that_spent_600(client, replica)
    wait_until(
        lambda: any(known["master-link-status"] == "ok" for known in sentinel.client.sentinel_slaves("acs"))
    )
    primary.kill()
    wait_until(lambda: client.get("/readyz").status_code == 200)
    assert overrides(session.call(tokens=0)) == {"max_tokens": 400}


def test_a_full_redis_is_not_ready_and_allows_nothing(write_policy, app_client, start_redis):
    server = start_redis()
    client = app_client(write_policy(PER_USER), server.url)
    session = Session(over_http(client)).start()
    server.client.config_set("maxmemory", 1)
    assert (client.get("/readyz").status_code, session.call()["code"]) == (503, -32603)
    server.client.config_set("maxmemory", 0)
    assert (client.get("/readyz").status_code, session.call(max_tokens=1)["decision"]) == (200, "allow")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_full_disk_is_not_ready(write_policy, serve, state_in):
    server = serve(write_policy(), "--state", state_in("sqlite"))
    assert server.client.get("/readyz").status_code == 200
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, hard))
    assert server.client.get("/readyz").status_code == 503
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (hard, hard))
    assert server.client.get("/readyz").status_code == 200


@pytest.mark.parametrize("eviction", ["noeviction", "volatile-lru"])
def test_serve_and_doctor_warn_of_a_redis_that_evicts(
    write_policy, replicas, start_redis, monkeypatch, caplog, capsys, eviction
):
    policy, state = write_policy(), start_redis(f"maxmemory-policy {eviction}").url
    served = replicas(policy, state)
    told = [caplog.text]
    for variables in (
        {"ACS_GUARDIAN_URL": served.url, "ACS_HMAC_SECRET": SECRET.decode(), "ACS_HMAC_KEY_ID": KEY_ID},
        {"ACS_HARNESS_POLICY": str(policy), "ACS_HARNESS_STATE": state},
    ):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            assert main(["doctor", "--quick"]) == 0
        told.append(" ".join(capsys.readouterr().out.split()))
    assert ["Set maxmemory-policy to noeviction" in text for text in told] == [eviction != "noeviction"] * 3
