"""The check behind every scenario: the calls that were made are the calls that were judged."""

from collections import Counter
from typing import NamedTuple

_RELEASED = ("allow", "modify")


class NotCovered(AssertionError):
    """Something got past the harness unseen. Only a `wire_only` scenario may, with the wire gate off."""


class Call(NamedTuple):
    model: str | None
    port: int | None  # None for an in-process model, and where the seam gate cannot tell


def extras(step):
    return step.payload.get("x_harness", {})


def model_of(step):
    """The model's name in a request or result, less the provider prefix that some frameworks keep."""
    name = step.payload.get("model", {}).get("name")
    return name and name.rpartition("/")[2]


class Ledger:
    def __init__(self, guardian, route_port):
        self._guardian = guardian
        self._route_port = route_port

    def results_of(self, request):
        results = self._guardian.received("modelCallResult")
        return [step for step in results if step.payload["request_id_ref"] == request.request_id]

    def requests(self, model=None):
        """One request per attempt: one that the wire gate judged again counts once."""
        requests = self._guardian.received("modelCallRequest")
        superseded = {extras(step).get("supersedes") for step in requests}
        return [s for s in requests if s.request_id not in superseded and model in (None, model_of(s))]

    def unfinished(self):
        """The allowed turns and model calls whose closing step has not come yet."""
        received = self._guardian.received
        ended = {step.payload["turn_id"] for step in received("turnEnd")}
        return [
            *(
                s
                for s in received("turnStart")
                if s.decision == "allow" and s.payload["turn_id"] not in ended
            ),
            *(s for s in received("modelCallRequest") if s.decision == "allow" and not self.results_of(s)),
        ]

    def judged(self):
        """The calls that were made, by what the Guardian was told."""
        return [
            self._as_sent(request)
            for request in self.requests()
            if any(result.payload.get("error_type") != "not_sent" for result in self.results_of(request))
        ]

    def doubtful(self):
        """The calls that failed at a seam, which cannot tell whether the SDK had sent them."""
        return [
            self._as_sent(request)
            for request in self.requests()
            if extras(request).get("gate") == "seam"
            and any(
                result.payload["exit_status"] != "success" and result.payload.get("error_type") != "not_sent"
                for result in self.results_of(request)
            )
        ]

    def check(self, made):
        """`made` is the calls that the providers and in-process models received."""
        requests = self._guardian.received("modelCallRequest")
        for request in requests:
            results = len(self.results_of(request))
            watched = request.metadata.get("x_harness", {}).get("mode") == "watch"
            assert results <= 1, f"{request} got {results} results"
            assert watched or request.decision in _RELEASED or not results, f"{request} got a result"
            assert extras(request).get("gate") != "late", "a call was judged only after it was made"
        known = {request.request_id for request in requests}
        strays = [
            s for s in self._guardian.received("modelCallResult") if s.payload["request_id_ref"] not in known
        ]
        assert not strays, "a result names no request"

        judged = self.judged()
        unjudged = Counter(made)
        unmade = []
        for call in sorted(judged, key=lambda call: call.port is None):
            fits = (c for c in +unjudged if c.model == call.model and call.port in (None, c.port))
            if match := next(fits, None):
                unjudged[match] -= 1
            else:
                unmade.append(call)
        refused = {model_of(step) for step in requests if step.decision == "deny"}
        assert not refused & {call.model for call in +unjudged}, f"refused, but made: {+unjudged}"
        if +unjudged:
            raise NotCovered(f"made but not judged: {list(unjudged.elements())}; judged: {judged}")
        assert Counter(unmade) <= Counter(self.doubtful()), f"judged but not made: {unmade}; made: {made}"

    def _as_sent(self, request):
        call = Call(model_of(request), request.payload.get("server", {}).get("port"))
        if request.decision != "modify":
            return call
        model = request.reply["result"]["modifications"].get("parameter_overrides", {}).get("model")
        if isinstance(model, dict):
            return Call(model.get("name", call.model), self._route_port)
        return call._replace(model=model or call.model)
