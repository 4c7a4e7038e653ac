"""What the Guardian was told."""


def outcomes(guardian):
    """Each result's error type, or "success". Fails unless the requests and results pair up in order."""
    results = guardian.received("modelCallResult")
    allowed = [step for step in guardian.received("modelCallRequest") if step.decision != "deny"]
    assert [step.payload["request_id_ref"] for step in results] == [step.request_id for step in allowed]
    return [step.payload.get("error_type", step.payload["exit_status"]) for step in results]


def last_result(guardian):
    return guardian.received("modelCallResult")[-1].payload


def answer_text(guardian):
    [message] = last_result(guardian)["content"]["output_messages"]
    return "".join(part["content"] for part in message["parts"] if part["type"] == "text")
