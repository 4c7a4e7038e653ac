"""How a scenario says which row of the matrix it belongs to, and where it applies."""

from dataclasses import dataclass

import pytest

from conformance.driver import Feature

MODES = ("plain", "streamed", "sync", "sync-streamed")
ASYNC = ("plain", "streamed")
STREAMED = ("streamed", "sync-streamed")
UNSTREAMED = ("plain", "sync")

_MODE_NEEDS = {"sync": (Feature.SYNC,), "sync-streamed": (Feature.SYNC, Feature.SYNC_STREAM)}


@dataclass(frozen=True)
class Scenario:
    row: str
    needs: tuple[Feature, ...]
    modes: tuple[str, ...]
    wire_only: bool
    wires: tuple[str, ...]

    def why_not(self, lacks, mode, wire):
        """The reason that this does not apply to the framework, or None."""
        needs = (*self.needs, *(() if wire == "on" else (Feature.SEAM,)), *_MODE_NEEDS.get(mode, ()))
        return next((lacks[feature] for feature in needs if feature in lacks), None)


def scenario(row, *needs, modes=MODES, wire_only=False, wires=("on", "off")):
    """`wire_only`: with the wire gate off, NotCovered is reported as "not covered" and is no failure.

    A scenario that sets `wire` itself, to compare the gates, runs once: give it `wires=("on",)`.
    """
    return pytest.mark.scenario.with_args(Scenario(row, needs, modes, wire_only, wires))
