"""`reroute: {route, model}` sends a model call to one of the harness's routes."""

from __future__ import annotations

from dataclasses import dataclass

from yaml import MappingNode, Node

from acs_harness.protocol import methods
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.operations import UPLOAD
from acs_harness_guardian.rules.rule import Stage
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Destination, Server, Step
from acs_harness_guardian.syntax import values
from acs_harness_guardian.syntax.document import Mistake, suggest
from acs_harness_guardian.syntax.values import Fields


@dataclass(frozen=True, slots=True)
class Reroute:
    route: str
    model: str | None


class _Reroute(Action[Reroute]):
    key = "reroute"
    hooks = (methods.MODEL_CALL_REQUEST,)
    stage = Stage.REROUTES

    def read(self, node: Node, reading: Reading) -> Reroute:
        def known_route(node: Node, name: str) -> str:
            route = values.text(node, name)
            if reading.routes is not None and route not in reading.routes:
                fix = suggest(
                    route, reading.routes, "Add it to the Guard's `routes` or to ACS_HARNESS_ROUTES."
                )
                raise Mistake(f"`{route}` is not one of the configured routes.", fix)
            return route

        if not isinstance(node, MappingNode):
            raise Mistake("`reroute` must be a mapping.", "Write `reroute: {route: NAME}`.")
        fields = Fields(node, "`reroute`", {"route": known_route, "model": values.text}, reading.mistakes)
        if fields.lacks("route"):
            raise Mistake("`reroute` has no `route`.", "Name one of the harness's `routes`.")
        return Reroute(fields.values.get("route", ""), fields.values.get("model"))

    def apply(self, holding: Settings[Reroute], step: Step, ruling: Ruling) -> None:
        if step.value_of("operation") == UPLOAD:
            # A file is of use only at the provider that it was meant for.
            return
        asked = step.destination()
        enforced = {move for rule, move in holding if not rule.watch}
        for rule, move in holding:
            server = (step.routes or {}).get(move.route)
            # A route may have a provider's name, such as `ollama`. That provider's own host is not the route.
            is_namesake = asked.provider == move.route and _are_apart(asked.server, server)
            if enforced - {move}:
                ruling.add(rule, "deny", "Two rules send the call to different places.", notify=False)
            elif asked.provider == move.route and not is_namesake and move.model in (None, asked.model):
                continue
            elif step.routes is not None and move.route not in step.routes:
                reason = f"Rule `{rule.id}` needs the route `{move.route}`. Add it to the harness's `routes`."
                ruling.add(rule, "deny", reason, notify=False)
                if not rule.watch:
                    ruling.codes.append("modify_unsupported")
            else:
                ruling.add(rule, "modify", f"The call goes to the route `{move.route}`.")
                ruling.watched_destination = Destination(move.model or asked.model, move.route, server)
                if not rule.watch:
                    ruling.destination = ruling.watched_destination
                    named = {"name": move.model} if move.model else {}
                    ruling.overrides["model"] = {"provider": move.route} | named
                    if is_namesake and server:
                        ruling.overrides["server"] = {"address": server[0], "port": server[1]}


def _are_apart(asked: Server | None, route: Server | None) -> bool:
    """False unless both addresses are known."""
    return bool(asked and asked[0] and route and asked != route)


REROUTE = _Reroute()
