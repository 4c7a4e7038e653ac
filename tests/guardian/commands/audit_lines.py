"""Writes audit lines with the harness's own writer, for what real traffic cannot bring about quickly."""

import uuid

from acs_harness import Verdict
from acs_harness.emitter.audit import AuditFile

OPENAI = {"model": "gpt-4.1", "provider": "openai", "address": "api.openai.com", "port": 443}
USAGE = {"input_tokens": 1000, "output_tokens": 500}


def verdict(hook, **fields):
    usual = {"time": "2026-12-01T09:30:00.000Z", "decision": "allow", "agent": "helpdesk", "session": "s"}
    return Verdict(method=f"steps/{hook}", **usual | fields)


def call(where=OPENAI, usage=USAGE, **fields):
    request_id = str(uuid.uuid4())
    fields = {"asked": where, "sent": where, "purpose": "main"} | fields
    return [
        verdict("modelCallRequest", request_id=request_id, **fields),
        verdict("modelCallResult", request_id_ref=request_id, usage=usage, **fields),
    ]


def write(path, verdicts):
    audit = AuditFile(str(path))
    for each in verdicts:
        audit.append(each)
    return path
