"""Watch mode holds nothing back."""

from acs_harness.adapter import stream_model
from acs_harness.testing import ScriptedGuardian
from tests.core.toy import ToyCall, run_agent


def test_a_stream_that_never_reaches_the_wire_is_passed_on_and_judged_late(guardian, model):
    events = []

    class Stream(ToyCall):
        reaches_wire = True

        def send(self, edited):
            for word in ("One ", "two."):
                events.append("sent")
                yield word

        def read(self, result):
            return super().read("".join(result))

    def read():
        for word in stream_model(Stream(model, "Hello", {})):
            events.append(word)

    run_agent(guardian.guard(mode="watch"), read)
    assert events == ["sent", "One ", "sent", "two."]
    assert guardian.received("agentResponse")[0].payload["content"][0]["value"] == "One two."


def test_a_watching_guard_does_not_keep_another_from_changing_the_model(guardian, model):
    with ScriptedGuardian() as enforcing:
        enforcing.on("modelCallRequest").override(model="smaller")
        with enforcing.guard().scope():
            assert run_agent(guardian.guard(mode="watch"), model.ask) == "Fine."
    assert [body["model"] for body in model.received] == ["smaller"]
