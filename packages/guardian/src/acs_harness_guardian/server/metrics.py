"""Counts for Prometheus. No label holds a name that a caller chose."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache, lru_cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.pipeline import Judgement
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.policy import Policy
from acs_harness_guardian.policy.providers import known_providers, named_providers
from acs_harness_guardian.prices.pricing import Bill, load_bundled_prices
from acs_harness_guardian.rpc import Request, RpcError
from acs_harness_guardian.rules.hooks import STEP_METHODS, hook_name
from acs_harness_guardian.rules.ruling import UNEVALUATED

# prometheus-client reads this as it is imported, and then keeps each process's counts in that folder.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_HOOKS = {method: hook_name(method) for method in STEP_METHODS} | {methods.HELLO: "handshake"}
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics:
    def __init__(self, *, shared: bool) -> None:
        """`shared` says that other workers count into the same folder."""
        self._shared = shared
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"acs_guardian_{name}", meaning, labels, registry=registry)

        # `labels` is slow, and the sets of labels are few.
        self._decisions = cache(counter("decisions", "Steps that were decided.", "hook", "outcome").labels)
        self._rules = cache(counter("rule_decisions", "Rules that acted.", "hook", "rule", "outcome").labels)
        self._tokens = cache(
            counter("tokens", "Tokens that results reported.", "provider", "direction").labels
        )
        self._cost = cache(counter("cost_usd", "The price of those tokens, where known.", "provider").labels)
        seconds = Histogram(
            "acs_guardian_decision_seconds", "Time to decide.", ["hook"], buckets=_SECONDS, registry=registry
        )
        self._seconds = cache(seconds.labels)
        self._store_errors = counter("store_errors", "Steps that failed because of the store.")
        self.log_errors = counter("log_errors", "Lines that the decision log could not take.")
        self.rejected = counter("rejected_requests", "Requests that were malformed or wrongly signed.")
        load_bundled_prices()

    def count_verdict(self, request: Request, judgement: Judgement, seconds: float) -> None:
        result, plan = judgement
        hook, watches = _HOOKS[request.method], plan is not None and plan.step.harness_watches
        self._decisions(hook, _outcome(result["decision"], watched=watches)).inc()
        self._seconds(hook).observe(seconds)
        if plan is None:
            return
        if references := result.get("policy_references"):
            for rule_id in (reference["rule_id"] for reference in references):
                self._rules(hook, rule_id, _outcome(plan.ruling.decision_of(rule_id), watched=watches)).inc()
        for entry in result.get("policy_data", {}).get("watched", ()):
            self._rules(hook, entry["rule_id"], _outcome(entry["decision"], watched=True)).inc()
        if request.method == methods.MODEL_CALL_RESULT:
            self._count_usage(plan)

    def count_error(self, request: Request, error: RpcError) -> None:
        self._decisions(_HOOKS.get(request.method, "other"), "error").inc()
        if error.code == rpc.INTERNAL_ERROR:
            self._store_errors.inc()

    def exposition(self, policy: Policy, stale_files: Mapping[str, bool]) -> bytes:
        counts = self._registry
        if self._shared:
            counts = CollectorRegistry()
            MultiProcessCollector(counts, os.environ[SHARED_FOLDER_VARIABLE])  # type: ignore[no-untyped-call]
        present = CollectorRegistry()
        present.register(_Present(policy, stale_files))
        return generate_latest(counts) + generate_latest(present)

    def _count_usage(self, plan: Plan) -> None:
        # A second result for one call finds none, and a call to a gateway is counted there.
        if (call := plan.step.call) is None or "link" in call:
            return
        bill, provider = Bill.of_result(plan.step.payload), call["model.provider"]
        if not bill.usage and bill.cost_usd is None:
            return
        label = provider if provider in _providers(plan.policy) else "other"
        self._tokens(label, "input").inc(bill.count("input_tokens"))
        self._tokens(label, "output").inc(bill.count("output_tokens"))
        if usd := plan.policy.prices.charge(
            bill, call["model.name"], provider, call.get("server.address", "")
        ):
            self._cost(label).inc(float(usd))


class _Present(Collector):
    """Every worker follows the same files, so the one that is asked speaks for all."""

    def __init__(self, policy: Policy, stale_files: Mapping[str, bool]) -> None:
        self._policy, self._stale_files = policy, stale_files

    def collect(self) -> list[GaugeMetricFamily]:
        policy = GaugeMetricFamily("acs_guardian_policy_info", "The policy in force.", labels=["digest"])
        policy.add_metric([self._policy.digest], 1)
        stale = GaugeMetricFamily("acs_guardian_file_stale", "The file has mistakes.", labels=["file"])
        for name, is_stale in self._stale_files.items():
            stale.add_metric([name], int(is_stale))
        return [policy, stale]


def _outcome(decision: str, *, watched: bool) -> str:
    return f"would_{decision}" if watched and decision not in ("allow", UNEVALUATED) else decision


@lru_cache(maxsize=2)
def _providers(policy: Policy) -> set[str]:
    return known_providers(policy.rules).union(*map(named_providers, policy.rules))
