"""Each adapter, with llama.cpp as the provider and `acs-harness serve` as the Guardian."""

import re

import pytest

from acs_harness import Denied
from checks.real_model.servers import Work

LIMIT = 32
CAP = 16  # as in policy.yaml


def work_in(result):
    usage = result["usage"]
    return Work(usage["input_tokens"] - usage.get("cache_read_input_tokens", 0), usage["output_tokens"])


def test_an_allowed_answer_is_unchanged_and_its_usage_is_the_servers(ask, audit, server):
    guarded = ask("allowed", max_tokens=LIMIT)
    work = server.work()
    assert work.written == LIMIT
    assert work_in(audit("modelCallResult")) == work
    assert audit("modelCallResult")["answering_model"] == server.model.name
    assert len(guarded.split()) > CAP
    assert guarded == ask(None, max_tokens=LIMIT)


@pytest.mark.parametrize("own_limit", [LIMIT, None])
def test_a_cap_shortens_the_answer(ask, audit, server, own_limit):
    capped = ask("capped", max_tokens=own_limit)
    work = server.work()
    assert work.written == CAP
    assert work_in(audit("modelCallResult")) == work
    whole = ask(None, max_tokens=LIMIT)
    assert 0 < len(capped) < len(whole)
    assert whole.startswith(capped)


def test_a_reroute_arrives(ask, audit, server, inhouse):
    assert ask("rerouted", max_tokens=CAP)
    assert server.work() == Work(0, 0)
    result = audit("modelCallResult")
    assert work_in(result) == inhouse.work()
    assert result["usage"]["output_tokens"] == CAP
    assert result["answering_model"] == inhouse.model.name
    assert audit("modelCallRequest")["sent"]["port"] == inhouse.port


def test_a_denied_call_never_arrives(ask, server):
    with pytest.raises(Denied) as denial:
        ask("denied", max_tokens=LIMIT)
    assert "denied" in denial.value.reason_codes
    assert server.work() == Work(0, 0)


@pytest.mark.parametrize("mode", ["plain", "held"])
def test_a_redaction_reaches_across_tokens(ask):
    redacted = ask("redacted", max_tokens=LIMIT)
    assert "[X]" in redacted
    assert redacted == re.sub("[a-z]+ [a-z]+", "[X]", ask(None, max_tokens=LIMIT))
