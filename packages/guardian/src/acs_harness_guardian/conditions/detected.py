"""Says which kinds a condition looks for, so that no other detector has to run for it."""

from __future__ import annotations

import re

from acs_harness_guardian.conditions.guards import LITERAL, NOT_CODE

_TOKEN = re.compile(rf"{NOT_CODE}|\w+|&&|\|\||\S", re.DOTALL)
# Beside one of these, neither side of `in` is part of a larger operand.
_LOOSER_THAN_IN = frozenset({"", "(", ")", "&&", "||", "?", ":", ","})


def literals_in_detected(source: str) -> tuple[list[str], bool]:
    """The literal of each `"kind" in detected`, and whether `detected` is used in any other way too."""
    tokens = ["", "", "", *(token for token in _TOKEN.findall(source) if not token.startswith("//")), ""]
    literals, has_other_use = [], False
    for index, token in enumerate(tokens):
        if token == "detected":
            before, literal, operator, _, after = tokens[index - 3 : index + 2]
            is_alone = {before, after} <= _LOOSER_THAN_IN
            if is_alone and operator == "in" and re.fullmatch(LITERAL, literal, re.DOTALL):
                literals.append(literal)
            else:
                has_other_use = True
    return literals, has_other_use
