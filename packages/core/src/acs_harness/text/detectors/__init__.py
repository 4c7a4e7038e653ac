"""The built-in detectors. Each is written from its format's public specification."""

from __future__ import annotations

from acs_harness.text.detectors import accounts, addresses, phones, secrets
from acs_harness.text.matchers import Matcher

# A stream is filtered only by a harness whose version equals its Guardian's. Raise it with any change to
# what `acs_harness.text` finds.
DETECTORS_VERSION = 1


def replacement_for(kind: str) -> str:
    return f"[{kind.upper()}]"


BUILT_IN = {
    kind: Matcher(kind, candidates, replacement_for(kind))
    for kind, candidates in {
        "email": addresses.EMAIL,
        "phone": phones.PHONE,
        "card": accounts.CARD,
        "iban": accounts.IBAN,
        "us_ssn": accounts.US_SSN,
        "ip": addresses.IP,
        "secret": secrets.SECRET,
    }.items()
}
