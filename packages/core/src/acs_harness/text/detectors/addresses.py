"""Email addresses (RFC 5322 and 6531) and IP addresses (RFC 791 and 4291)."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from acs_harness.text.matchers import Candidate, Range

# Latin, Greek and Cyrillic letters. Scripts with no spaces would join a whole sentence to an address.
_LETTERS = r"A-Za-z\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{24F}\x{300}-\x{36F}\x{386}-\x{4FF}\x{1E00}-\x{1EFF}"
_LABEL = f"[{_LETTERS}0-9](?:[{_LETTERS}0-9-]*[{_LETTERS}0-9])?"
# What may stand before the local part and is none of it: an escape, an ellipsis, a quote or a bullet.
_BEFORE_LOCAL_PART = re.compile(r"(?:\\(?:[nrt]|u[0-9a-fA-F]{4})?)?(?:.*(?:\.\.|--))?[.'+%-]*")
# `logo@2x.png` is a file. None of these is a top-level domain.
_FILE_ENDINGS = frozenset(
    {"png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "ico", "js", "mjs", "css", "json", "ts", "tsx"}
    | {"html", "txt", "pdf", "yaml", "yml", "tgz", "gz", "service", "socket", "timer", "shape"}
)
# `a@self.b` multiplies matrices, and `react@18.3.0-next.abc` is a package.
_NOT_A_DOMAIN = re.compile(r"self\.|\d+\.\d+\.")
# A domain that neither of those rules can be right about, as in the file `ada@example.com.pdf`.
_SURE_DOMAIN = re.compile(r".+\.(?:com|org|net|edu|gov)(?![^.])", re.IGNORECASE)


def _email(text: str) -> Iterator[Range]:
    local, _, domain = text.rpartition("@" if "@" in text else "%40")
    if local.startswith("://") or local == "git":
        return
    end = len(text)
    if _NOT_A_DOMAIN.match(domain) or domain.rpartition(".")[2].lower() in _FILE_ENDINGS:
        if not (sure := _SURE_DOMAIN.match(domain)):
            return
        end -= len(domain) - sure.end()
    before = _BEFORE_LOCAL_PART.match(local)
    start = before.end() if before else 0
    # A quote belongs to a name as in o'brien, and not as in the code f'pat@example.com'.
    if local[start : start + 2] in ("f'", "b'", "r'", "u'"):
        start += 2
    if start < len(local):
        yield start, end


EMAIL = (
    Candidate(
        rf"(?:://(?:[\w.%+-]*:[^\s/@?=,]*)?|\\)?[{_LETTERS}0-9_.%+'-]+(?:@|%40)(?:{_LABEL}\.)+"
        rf"(?:xn--[a-z0-9-]+|[{_LETTERS}]{{2,}})",
        _email,
    ),
)

_IPV4 = re.compile(r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\w|\.\d|[-+][A-Za-z])", re.ASCII)
# Four numbers after one of these are a version, or a place in a document.
VERSION_WORDS = ("version", "release", "build", "firmware", "section")
_VERSION_LABEL = (
    rf"""(?i:{"|".join(VERSION_WORDS)}|\bver\.?)["']?[:= ]{{1,3}}["']?|\w+[=~<>]=|(?:Chrome|Edg|OPR)/"""
)
# A packet filter compares an address as a requirement pins a version.
_IS_VERSION = re.compile(rf"(?!(?:\w*_)?(?:ip|addr|src|dst|host)==)(?:{_VERSION_LABEL})")


def _ipv4(text: str) -> Iterator[Range]:
    if not _IS_VERSION.match(text):
        for match in _IPV4.finditer(text):
            if _names_a_host(match[0]):
                yield match.span()


def _ipv6(text: str) -> Iterator[Range]:
    # A label's colon before it, and a sentence's after it, are not part of the address.
    label, _, rest = text.partition(":")
    for start in (0, len(label) + 1) if rest else (0,):
        address = text[start:]
        if address.endswith(":") and not address.endswith("::"):
            address = address[:-1]
        groups = [group for group in address.split(":") if group]
        # `a::b`, `Face::add` and the slice `1::2` are code. A real address has a full group with a digit.
        looks_real = len(groups) > 3 or any(len(group) >= 4 and not group.isalpha() for group in groups)
        is_bytes = all(len(group) == 2 for group in groups)
        is_slice = len(groups) < 3 and all(map(str.isdigit, groups)) and not address.startswith("2001:")
        if looks_real and not is_bytes and not is_slice and _names_a_host(address):
            yield start, start + len(address)
            return


def _names_a_host(text: str) -> bool:
    """Loopback, the unspecified address and netmasks are the same on every machine."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified or text.startswith("255.255."))


IP = (
    Candidate(rf"(?:{_VERSION_LABEL}|\w+\.?)?\d+(?:\.\d+){{3,}}(?:\w|[-+][A-Za-z])?", _ipv4),
    Candidate(r"\w*(?::[0-9A-Fa-f]{0,4})*(?:::|(?::[0-9A-Fa-f]{1,4}){7})[\w:]*(?:(?:\.\d{1,3}){3})?", _ipv6),
)
