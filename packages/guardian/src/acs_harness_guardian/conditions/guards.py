"""Rewrites a condition so that it fails where it would make a NaN, which slips past every comparison.

The CEL library offers no syntax tree to edit, so this works on the source.
"""

from __future__ import annotations

import math
import re
from typing import Any

from cel_expr_python import cel

LITERAL = (
    r"""(?:[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"]*"|'[^']*')"""
    r"""|\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
)
NOT_CODE = rf"{LITERAL}|//[^\n]*"
_TOKEN = re.compile(rf"{NOT_CODE}|[0-9]+[eE][-+][0-9]+|(?P<conversion>double(?=\s*\())|\w+|.", re.DOTALL)
_ENDS_AN_OPERAND = frozenset({*"*/%+-<>=!&|?:,)]}", "in"})


def guarded(source: str) -> str:
    """`source` must be valid CEL."""
    pieces: list[str] = []
    # The depth in brackets of each divisor that is being read.
    divisors: list[int] = []
    depth, previous = 0, ""
    for found in _TOKEN.finditer(source):
        token = found[0]
        is_sign = token == "-" and previous in ("/", "-")
        if divisors and divisors[-1] == depth and token in _ENDS_AN_OPERAND and not is_sign:
            pieces.append(")")
            divisors.pop()
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        pieces.append("comparable_double" if found["conversion"] else token)
        if token == "/":
            pieces.append("divisor(")
            divisors.append(depth)
        if not token.isspace() and not token.startswith("//"):
            previous = token
    # On a line of their own, as the source may end in a comment.
    return "".join(pieces) + "\n)" * len(divisors)


def extension() -> Any:
    """The functions that `guarded` calls."""
    numbers = (cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE)
    conversions = [
        cel.Overload(f"comparable_{kind.name()}", cel.Type.DOUBLE, [kind], impl=_comparable_double)
        for kind in (cel.Type.STRING, *numbers)
    ]
    divisors = [cel.Overload(f"divisor_{kind.name()}", kind, [kind], impl=_divisor) for kind in numbers]
    functions = [cel.FunctionDecl("comparable_double", conversions), cel.FunctionDecl("divisor", divisors)]
    return cel.CelExtension("guards", functions)


def _comparable_double(value: str | float) -> float:
    """An infinity is refused too, since one less another is NaN."""
    converted = float(value)
    if not math.isfinite(converted):
        raise ValueError("not a finite number")
    return converted


def _divisor(value: float) -> float:
    if value == 0:
        raise ZeroDivisionError
    return value
