"""A server with a keys file, a decision log and metrics, called in this process."""

import json
import secrets

from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.server.app import create_app
from acs_harness_guardian.server.metrics import Metrics
from tests.guardian.client import KEY_ID, SECRET, Session, over_http

KEYS = {
    "support": {"agents": ["support", "support-*"], "tenants": ["eu"]},
    "billing": {"agents": ["billing"], "tenants": ["eu", "us"]},
    "strict": {"enforce": True},
    "ops": {"admin": True},
    "ops-eu": {"admin": True, "tenants": ["eu"]},
}


def write_keys(folder, keys=KEYS):
    for key_id in keys:
        if not (file := folder / f"{key_id}.key").exists():
            file.touch(0o600)
            file.write_text(secrets.token_hex(32))
    entries = {key_id: {"secret_file": f"{key_id}.key", **rights} for key_id, rights in keys.items()}
    (folder / "keys.yaml").write_text(json.dumps({"version": 1, "keys": entries}))
    return folder / "keys.yaml"


def samples(exposition):
    """Each value, by its metric's short name and its labels' values in the order of their names."""
    return {
        (
            sample.name.removeprefix("acs_guardian_"),
            *map(sample.labels.get, sorted(sample.labels)),
        ): sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
    }


class Fleet:
    def __init__(self, policy, state, cleanup):
        self.folder = policy.parent
        self.log = self.folder / "decisions.jsonl"
        keyring = Keyring({KEY_ID: SECRET}, str(write_keys(self.folder)))
        app = create_app(str(policy), keyring, state, log_file=str(self.log), metrics=Metrics(shared=False))
        self.client = cleanup.enter_context(TestClient(app))

    def session(self, key_id=KEY_ID, session_id=None, **caller):
        secret = SECRET if key_id == KEY_ID else (self.folder / f"{key_id}.key").read_bytes()
        return Session(over_http(self.client, secret, key_id), session_id, **caller)

    def admin(self, key_id, method, **payload):
        session = self.session(key_id)
        session.validates = False
        return session.send(f"x_harness/{method}", **payload)

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def metrics(self):
        return samples(self.client.get("/metrics").text)
