"""Texts, patterns and cuts for the properties of the stream filter."""

from itertools import pairwise

from hypothesis import strategies as st

PATTERNS = [
    r"\b\d{4}(?:[ -]?\d{4}){3}\b",
    r"sk-\w+",
    r"(?i)\bjosé\b",
    r"(?s)BEGIN.*?END",
    r"(?m)^Dear .*$",
    r"\Qa.b\E+|x{2,}",
    r'"password":\s*"[^"]*"',
    r"\w+ \w+!",
    r"[[:upper:]]{3}\B",
]
_WORDS = [
    *("ada@example.com", "4111 1111 1111 1111", "4111111111111111", "+1 415 555 2671", "078-05-1120"),
    *("GB82 WEST 1234 5698 7654 32", "203.0.113.7", "sk-" + "a1B2" * 6, "postgres://app:hunter22@db"),
    *(
        "４１１１ １１１１ １１１１ １１１１",
        "ada\u200b@example.com",
        "Jose\u0301",
        "JOSÉ",
        "ada\\u0040example.com",
    ),
    *("BEGIN", "END", "Dear ", "a.bb", "xx", '"password": "hunter2"', "call me at ", "iVBORw0KGg" + "4" * 16),
    *(
        "The",
        "card",
        "is",
        " ",
        " ",
        " ",
        "\n",
        "\\n",
        "\\",
        ".",
        ",",
        "!",
        '"',
        "{",
        "}",
        "[",
        "]",
        "1",
        "😀",
    ),
    *("日本語", "\u0301", "\u200b", "ﬁ", "data:text/plain;base64,", "YWRhQGV4YW1wbGUuY29t"),
]
texts = st.lists(st.sampled_from(_WORDS), min_size=1, max_size=14).map("".join)
small_texts = st.text('aab1 .\né\u0301ａ\\n"[]', min_size=1, max_size=24)

_atoms = st.sampled_from(["a", "b", "1", " ", "é", ".", r"\d", r"\w", r"\s", "[ab]", "[^a]", r"\pL", r"\x61"])
_assertions = st.sampled_from([r"\b", r"\B", "^", "$", "(?m:^)", "(?m:$)"])
_repeats = st.sampled_from(["*", "+", "?", "*?", "+?", "{2}", "{1,3}"])
made_up_patterns = st.recursive(
    _atoms | _atoms | _assertions,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("".join)
        | st.builds("(?:{}|{})".format, inner, inner)
        | st.builds("({}){}".format, inner, _repeats)
    ),
    max_leaves=6,
)


@st.composite
def cut_texts(draw, whole):
    text = draw(whole)
    step = draw(st.sampled_from([1, 3, len(text)]))
    cuts = sorted(
        {*range(0, len(text), step), *draw(st.lists(st.integers(0, len(text)), max_size=6)), len(text)}
    )
    return [text[start:end] for start, end in pairwise(cuts)]
