"""The built-in detectors. Each is written from its format's public specification."""

from __future__ import annotations

from acs_harness.text.detectors import accounts, addresses, phones, secrets
from acs_harness.text.matchers import Matcher

# A stream is filtered only by a harness whose version equals its Guardian's. Raise it with any change to
# what `acs_harness.text` finds.
DETECTORS_VERSION = 2


def replacement_for(kind: str) -> str:
    return f"[{kind.upper()}]"


BUILT_IN = {
    matcher.kind: matcher._replace(replacement=replacement_for(matcher.kind))
    for matcher in (
        Matcher("email", addresses.EMAIL),
        Matcher("phone", phones.PHONE),
        Matcher("card", accounts.CARD),
        Matcher("iban", accounts.IBAN),
        Matcher("us_ssn", accounts.US_SSN),
        Matcher("ip", addresses.IP, not_under=addresses.VERSION_WORDS),
        Matcher("secret", secrets.SECRET),
    )
}
