"""Reading a policy file, through `acs-harness check` and the embedded Guardian."""

import codecs
import pickle

import pytest

from acs_harness.cli import main
from acs_harness.errors import ConfigError
from acs_harness_guardian.policy import load_policy

CLEAN = """\
version: 1
rules:
  - id: größe
    when: >
      size(text) > 5 &&
      agent != "x"
    deny: |
      Zu groß.
      Kürzer, bitte.
"""


@pytest.fixture
def check(tmp_path, capsys):
    """Runs the command on some text or bytes. Gives its status and its lines, less the file's name."""

    def run(content):
        path = tmp_path / "policy.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = main(["check", str(path)])
        output = capsys.readouterr()
        return status, [line.removeprefix(f"{path}:") for line in (output.out + output.err).splitlines()]

    return run


def test_a_good_file_is_summed_up_with_what_it_needs(check):
    status, lines = check(
        "version: 1\nrules: [{id: a, reroute: {route: eu}}, {id: b, redact: x, watch: yes}]"
    )
    assert (status, lines[0]) == (0, " OK, 2 rules (1 only watched)")
    assert "routes: eu" in lines[1]
    assert "send_content" in lines[2]


def test_a_limit_for_each_turn_says_what_makes_a_turn(check):
    _, lines = check("version: 2\nrules: [{id: loops, budget: {calls: 25, per: turn}}]")
    assert "need an adapter or guard.scope()" in lines[1]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_other_ways_of_saving_load_as_the_clean_file(tmp_path, mark, encoding, line_end):
    (tmp_path / "clean").write_bytes(CLEAN.encode())
    (tmp_path / "saved").write_bytes(mark + CLEAN.replace("\n", line_end).encode(encoding))
    saved = load_policy(tmp_path / "saved")
    assert saved.digest == load_policy(tmp_path / "clean").digest
    assert (saved.rules[0].id, saved.rules[0].deny) == ("größe", "Zu groß.\nKürzer, bitte.")


def test_every_mistake_comes_at_once_in_order(check):
    status, lines = check("""\
version: 1
models:
  mine: {input: 1}
rules:
  - id: a
    when: model.nmae == "x"
    max_token: 5
  - id: a
    hook: toolCall
    budget: {usd: $5, per: users}
""")
    expected = [
        ("3:", "both `input` and `output`"),
        ("6:", "Did you mean `model.name`?"),
        ("7:", "Did you mean `max_tokens`?"),
        ("8:", "already used on line 5"),
        ("9:", "Did you mean `toolCall"),
        ("10:", "not `$5`"),
        ("10:", "Did you mean `user`?"),
    ]
    assert (status, len(lines)) == (1, len(expected))
    for line, (number, words) in zip(lines, expected, strict=True):
        assert line.startswith(number)
        assert words in line


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("on: toolCallRequest", "Did you mean `hook`?"),
        ("when: !answer.other_model", "single quotes"),
        ('when: ! (agent == "a")', "as a tag"),
        ("notice: Again.", "repeated from line 4"),
        ('when: "crm" in session.tools', "single quotes"),
        ('when: model == "x"', "Use model.name or model.provider."),
        ("when: purpose == helper", "put it in quotes"),
        ('when: agent = "a"', "CEL writes =="),
        ('when: agent\u00a0== "é"', "NO-BREAK SPACE"),
        ("when: agent == “a”", "straight quotes"),
        ('when: server.port == "443"', "mixes types"),
        ("when: agent", "not true or false"),
        ("when:", "has no value"),
        ('when: text.matches("(?=a)")', "bad pattern"),
        ('when: tool.name == "x"', "Set `hook` to toolCallRequest or toolCallResult."),
        ("hook: []", "empty list"),
        ("hook: userMessage, agentResponse", "[brackets]"),
        ("deny: false", "takes a sentence"),
        ("redact: '(a)\\1'", "RE2 syntax"),
        ('redact: "\\bcard\\b"', "backspace"),
        ('redact: "\\d+"', "single quotes"),
        ('redact: "\\UFFFFFFFF"', "single quotes"),
        ("redact: {with: x}", "no `pattern`"),
        ("reroute: inhouse", "{route: NAME}"),
        ("max_tokens: 0", "1 or more"),
        ("max_tokens: 1.000", "digits only"),
        ("max_tokens: 1,000", "no sign, unit or comma"),
        ("temperature: .nan", "must be a number"),
        ("budget: {usd: -1}", "must be a number"),
        ("budget: {usd: 1, tokens: 5}", "either `usd`, `tokens` or `calls`"),
        ("budget: {usd: 1, every: year}", "minute, hour, day, week, month"),
        ("watch: maybe", "true or false"),
        ("\tdeny: Stop.", "not tabs"),
        ('"\\e[2Jwhen": x', "\\x1b[2J"),
    ],
)
def test_a_mistake_has_its_line_and_a_fix(check, line, words):
    status, lines = check(f"version: 1\nrules:\n  - id: a\n    notice: Note.\n    {line}\n")
    assert (status, len(lines)) == (1, 1), lines
    assert lines[0].startswith("5: ")
    assert words in lines[0]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 10))
MERGE_CHAIN = "a0: &a0 {}\n" + "".join(f"a{n}: &a{n} {{<<: *a{n - 1}}}\n" for n in range(1, 3000))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("```yaml\nversion: 1\n```", "Markdown fence"),
        ("version:\u00a01\nrules: []", "1: This is not valid YAML"),
        ("version:\u00a01\nrules: []", "no-break spaces"),
        ("- a", "not a policy"),
        ("rules: []", "`version` is missing"),
        ("version: 3\nrules: []", "only policies of versions 1 and 2"),
        ("version: 1\nrules:", "must be a list"),
        ("version: 1\nrules: []\n---\nrules: [1]", "one document"),
        ("version: 1\nrules: [{id: a}]", "does nothing"),
        ("version: 1\nrules: [{deny: Stop.}]", "no `id`"),
        ("version: 1\nrules: [{id: a, deny: Stop., max_tokens: 5}]", "beside `deny`"),
        ("version: 1\nrules: [{id: a, hook: turnEnd, deny: Stop.}]", "not available at turnEnd"),
        ("version: 1\nrules: []\nmodels: {a: {is: b}, b: {is: a}}", "points at the alias"),
        ("version: 1\nrules: !!python/object/apply:os.getcwd []", "as a tag"),
        ("version: 1\nrules: &r [*r]", "points at the value that holds it"),
        (b"version: 1\n# gr\xf6\xdfe", "Save it as UTF-8"),
        ("version: 1\n\x07", "control character"),
        pytest.param("#" * 1_100_000, "over 1,048,576 bytes", id="large"),
        pytest.param("[" * 100_000, "levels deep", id="deep"),
        pytest.param(ALIAS_BOMB, "aliases written out", id="alias-bomb"),
        pytest.param(MERGE_CHAIN, "levels deep", id="merge-chain"),
        pytest.param(f"version: 1\nrules: [{{id: a, ask: Go, when: '{'(' * 5000}'}}]", "CEL", id="cel"),
    ],
)
def test_a_file_that_is_no_policy(check, content, words):
    status, lines = check(content)
    assert status == 1
    assert words in lines[0]


def test_values_are_read_as_typed_and_anchors_merge(write_policy):
    first, second = load_policy(
        write_policy("""
        - &a {id: 007, hook: steps/modelCallRequest, when: true, max_tokens: 0100, notice: "\\ud83d\\ude00"}
        - {<<: *a, id: no, budget: {tokens: 1e6}}
        """)
    ).rules
    assert (first.id, first.max_tokens, first.notice) == ("007", 100, "😀")
    assert (second.id, second.max_tokens, second.budget.limit) == ("no", 100, 1_000_000)


def test_the_embedded_guardian_refuses_a_missing_file_and_an_unknown_route(write_policy, embed, tmp_path):
    with pytest.raises(ConfigError, match=r"(?s)policy_file.*missing\.yaml: The file cannot be read"):
        embed(tmp_path / "missing.yaml")
    with pytest.raises(ConfigError, match=r":4: `inhuose` is not .* Did you mean `inhouse`") as caught:
        embed(write_policy("- {id: a, reroute: {route: inhuose}}"))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(("written", "version"), [("1", 1), ("1.0", 1), ("2", 2), ("'2'", 2)])
def test_the_policy_knows_its_version(tmp_path, written, version):
    path = tmp_path / "policy.yaml"
    path.write_text(f"version: {written}\nrules: []\n")
    assert load_policy(path).version == version
