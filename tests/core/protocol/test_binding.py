"""A genuine reply counts only for the request that it answers."""

import pytest

from acs_harness.protocol.decisions import read_decision
from acs_harness.protocol.envelope import new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.replies import result_of
from tests.core.protocol.test_protocol import ALLOWED, SIGNER


@pytest.mark.parametrize("other", ["id", "request_id"])
def test_a_signed_reply_to_another_request_is_refused(other):
    def read(id, request_id):
        return read_decision(result_of(ALLOWED["response"], {"id": id}, SIGNER), request_id)

    ids = {"id": ALLOWED["request"]["id"], "request_id": ALLOWED["request"]["params"]["request_id"]}
    assert read(**ids).kind == "allow"
    with pytest.raises(DecisionFailure) as refused:
        read(**ids | {other: new_id()})
    assert (refused.value.failure, refused.value.follows_posture) == ("signature_invalid", False)
