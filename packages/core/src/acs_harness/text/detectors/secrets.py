"""Keys and tokens by their issuers' prefixes, private keys (RFC 7468), JWTs (RFC 7519) and URL passwords."""

from __future__ import annotations

import re
from collections.abc import Iterator

from acs_harness.text.detectors.context import AFTER_LABEL
from acs_harness.text.files import decoded_bytes
from acs_harness.text.matchers import Candidate, Range

_URL_SAFE = "[A-Za-z0-9_-]"
_ALNUM = "[A-Za-z0-9]"
_TOKENS = {
    "OpenAI, Anthropic, OpenRouter and DeepSeek": rf"sk-{_URL_SAFE}{{20,}}",
    "Groq": rf"gsk_{_ALNUM}{{40,}}",
    "xAI, Perplexity and Cerebras": rf"(?:xai|pplx|csk)-{_ALNUM}{{40,}}",
    "NVIDIA": rf"nvapi-{_URL_SAFE}{{40,}}",
    "Replicate and Fireworks": rf"(?:r8|fw)_{_ALNUM}{{22,}}",
    "Together": rf"tgp_v1_{_URL_SAFE}{{40,}}",
    "Hugging Face": rf"(?:hf|api_org)_{_ALNUM}{{30,}}",
    "AWS access key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "Amazon Bedrock": r"(?:ABSK|bedrock-api-key-)[A-Za-z0-9+/]{60,}={0,2}",
    "Google": rf"AIza{_URL_SAFE}{{35,}}|GOCSPX-{_URL_SAFE}{{24,}}|ya29\.(?:[a-z]\.)?{_URL_SAFE}{{20,}}",
    "GitHub": rf"gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{40,}}",
    "GitLab": "gl(?:pat|dt|rt|ptt|cbt|oas|ft|imt|agent|soat)-"
    rf"{_URL_SAFE}{{20,}}(?:\.[0-9a-z]{{2}}\.[0-9a-z]{{9}})?",
    "Slack": r"(?:xoxe\.)?(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,}",
    "Slack webhook": r"hooks\.slack\.com/(?:services|workflows|triggers)/[A-Za-z0-9/]{30,}",
    "Stripe": rf"[sr]k_(?:live|test|prod)_{_ALNUM}{{16,}}|whsec_[A-Za-z0-9+/]{{24,}}={{0,2}}",
}
_WORDS = re.compile(r"sk(?:[-_]+(?:[A-Za-z][a-z]{0,15}|\d{1,4})){3,}[-_]*")
# A key starts a word, or follows an underscore or a URL's escape such as `%20`.
_BEFORE_TOKEN = r"(?:_|%[0-9A-Fa-f]{2}|\b)"
_TOKEN_START = re.compile(_BEFORE_TOKEN)


def _token(text: str) -> Iterator[Range]:
    """`sk-learn-style-estimators` is words, and no key."""
    start = next(_TOKEN_START.finditer(text)).end()
    if not _WORDS.fullmatch(text, start):
        yield start, len(text)


def _jwt(text: str) -> Iterator[Range]:
    if b'"alg"' in (decoded_bytes(text.partition(".")[0]) or b""):
        yield 0, len(text)


# A password that is a variable, or has been starred out.
_STAND_IN = re.compile(r"\$\{.*\}|\$[A-Z_]+|\{.*\}|<.*>|\[[A-Z_]+\]|%s|%\(\w+\)s|\*+")
_PORT = re.compile(r"\d{1,5}(?:[?#].*=|,)")


def _url_password(text: str) -> Iterator[Range]:
    start = text.index(":", 1) + 1
    if not _STAND_IN.fullmatch(text[start:-1]) and not _PORT.match(text, start):
        yield start, len(text) - 1


_PARAMETER = "[?&;](?i:password|pwd)="


def _password_parameter(text: str) -> Iterator[Range]:
    value = re.split(_PARAMETER, text, maxsplit=1)[1]
    password = value if _STAND_IN.fullmatch(value) else value.rstrip(".,)")
    if password and not _STAND_IN.fullmatch(password):
        start = len(text) - len(value)
        yield start, start + len(password)


# Words, as in a variable's name or "your-key-goes-here".
_NAME = re.compile(r"[A-Za-z]{1,15}\d?(?:[-_/]+(?:[A-Za-z]{1,15}\d?|\d{1,4}))+")


def _labelled_key(text: str) -> Iterator[Range]:
    *label, value = re.split(r"""["'`*:=#|> \t]""", text.rstrip("="))
    if label and len(value) >= 32 and not _NAME.fullmatch(value):
        yield len(text.rstrip("=")) - len(value), len(text)


_PEM_LABEL = "[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# A listing, a diff, a quoted mail and source code each put their own marks around a key's lines.
_PEM_BREAK = r"(?:\\[rn]|[^A-Za-z])"
_PEM_HEADER = rf"{_PEM_BREAK}+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{{0,80}}"
_PEM_DATA = "[A-Za-z0-9+/=]"

SECRET = (
    Candidate(rf"{_BEFORE_TOKEN}(?:{'|'.join(_TOKENS.values())})", _token),
    Candidate(
        rf"\beyJ{_URL_SAFE}{{8,}}\.{_URL_SAFE}*\."
        rf"(?:{_URL_SAFE}+(?:\.{_URL_SAFE}{{8,}}\.{_URL_SAFE}{{8,}})?)?",
        _jwt,
    ),
    Candidate(r"""://[^\s/:@"]*:[^\s/"]+@""", _url_password),
    Candidate(rf"""://[^\s"]*?{_PARAMETER}[^\s&;"'`\\]+""", _password_parameter),
    # A key that was cut off before its last line is still a secret.
    Candidate(
        rf"-----BEGIN {_PEM_LABEL}(?:{_PEM_HEADER})*(?:{_PEM_BREAK}*{_PEM_DATA}{{16,}})+"
        rf"(?:(?:{_PEM_BREAK}+{_PEM_DATA}+){{0,2}}{_PEM_BREAK}*-----END {_PEM_LABEL})?"
    ),
    # These keys have no prefix: AWS's secret key and session token, and those of Azure, Mistral and Cohere.
    Candidate(
        r"(?i)(?:secret[_ ]?access[_ ]?key|aws[_ ]secret(?:[_ ]key)?|session_?token|api[_ -]?key)"
        rf"{AFTER_LABEL}[A-Za-z0-9+/_-]{{32,}}={{0,2}}",
        _labelled_key,
        reads_keys=True,
    ),
)
