"""`acs-harness test`, and what `check` says of a provider's name."""

import pytest

POLICY = r"""
version: 2
rules:
  - {id: personal, when: model.provider != "inhouse", mask: {detect: [email]}}
  - {id: no-keys, hook: [modelCallRequest, toolCallRequest, toolCallResult], redact: {detect: [secret]}}
  - {id: crm, hook: toolCallRequest, when: 'tool.name == "crm"', label: customer}
  - {id: cards, when: '"card" in detected', label: customer}
  - {id: move, when: '"customer" in session.labels', reroute: {route: inhouse}}
  - {id: nowhere-else, when: '"customer" in session.labels && model.provider != "inhouse"', deny: No.}
  - {id: refunds, hook: toolCallRequest, when: 'tool.name == "refund" && tool.args.amount > 100', ask: Sure.}
  - {id: daily, when: user.id != "", budget: {tokens: 1000, per: user, every: day}}
  - {id: unused, when: agent == "nobody", deny: No.}
"""
URL = "postgres://app:hunter2hunter2@db/prod"
PASSING = f"""
version: 1
cases:
  - name: customer data goes in-house
    given: {{tenant: eu, model.provider: openai, model.name: gpt-4.1, session.labels: [customer]}}
    expect: {{decision: modify, route: inhouse}}
  - name: a large refund needs a person
    hook: toolCallRequest
    given: {{tool.name: refund, tool.args: {{amount: 500}}}}
    expect: {{decision: ask, rules: [refunds]}}
  - {{name: keys, given: {{text: 'The URL is {URL}'}}, expect: {{decision: modify, text_lacks: hunter2}}}}
  - {{name: result, hook: toolCallResult, given: {{text: '{URL}'}}, expect: {{text_lacks: hunter2}}}}
  - name: arguments
    hook: toolCallRequest
    given: {{tool: {{name: x, args: {{db: [{{url: '{URL}'}}]}}}}}}
    expect: {{text_lacks: hunter2}}
  - {{name: masks, given: {{text: ada@example.com}}, expect: {{text_lacks: ada@, route: null}}}}
  - {{name: detects, given: {{text: 4111 1111 1111 1111}}, expect: {{labels: [customer], route: inhouse}}}}
  - {{name: history, given: {{tools_in_history: [crm]}}, expect: {{rules: [crm, move]}}}}
  - {{name: spent, given: {{user.id: ada, spent: {{daily: 1000}}}}, expect: {{decision: deny}}}}
  - {{name: plain, expect: {{decision: allow, rules: [], labels: []}}}}
"""


@pytest.fixture
def run_cases(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(cases):
        (tmp_path / "policy.yaml").write_text(POLICY)
        (tmp_path / "cases.yaml").write_text(cases)
        return command("test", "policy.yaml", "cases.yaml")

    return run


def listed(*cases):
    return "version: 1\ncases:\n" + "".join(f"  - {case}\n" for case in cases)


def test_cases_pass_and_unreached_rules_are_listed(run_cases):
    status, output, _ = run_cases(PASSING)
    assert output.splitlines()[-2:] == [
        "10 cases: 10 passed, 0 failed.",
        "No case reached: nowhere-else, unused.",
    ]
    assert status == 0


@pytest.mark.parametrize(
    ("case", "shown"),
    [
        ("expect: {decision: deny}", "decision: expected `deny`, and got `allow`."),
        ("given: {session.labels: customer}, expect: {rules: []}", "rules: expected [], and got [move]."),
        ("expect: {rules: [move]}", "rules: expected [move], and got []."),
        ("expect: {rules: [mvoe]}", "no rule `mvoe`. Did you mean `move`?"),
        ("expect: {route: inhouse}", "route: expected `inhouse`, and got none."),
        ("expect: {labels: customer}", "labels: expected [customer], and got []."),
        (f"given: {{text: 'See {URL}'}}, expect: {{text_lacks: See}}", "`See` is still in the text."),
        ("hook: toolCallRequest, given: {tool.name: refund}, expect: {decision: ask}", "key that is missing"),
    ],
)
def test_a_failure_shows_what_was_expected_and_what_came(run_cases, case, shown):
    status, output, _ = run_cases(listed(f"{{name: it, {case}}}"))
    assert (status, output.splitlines()[0]) == (1, "FAIL  it (cases.yaml:3)")
    assert shown in output


def test_every_mistake_is_reported_with_its_line(run_cases):
    mistakes = {
        "{name: a, given: {model.provdier: x}, expect: {decision: allow}}": "`model.provider`?",
        "{name: b, given: {tool.name: x}, expect: {decision: allow}}": "hook: toolCallRequest",
        "{name: c, expect: {}}": "cannot fail",
        "{name: d, expect: {decision: block}}": "deny",
        "{name: e, given: {text: one}, expect: {text_lacks: two}}": "not in the given text",
        "{expect: {decision: allow}}": "no `name`",
    }
    status, output, errors = run_cases(listed(*mistakes))
    assert (status, output) == (1, "")
    for line, (problem, cause) in enumerate(zip(errors.splitlines(), mistakes.values(), strict=True), 3):
        assert problem.startswith(f"cases.yaml:{line}: ")
        assert cause in problem


@pytest.mark.parametrize(
    ("condition", "meant"),
    [
        ('model.provider == "opena"', "openai"),
        ('"antrhopic" != asked.provider', "anthropic"),
        ('model.provider in ["openai", "aws_bedrock"]', "aws.bedrock"),
        ('model.provider == "OpenAI"', "openai"),
        ('model.provider != "in-house"', "inhouse"),
        ('model.provider in ["openai", "inhouse", "our-gateway", "eu"] && agent == "opena"', None),
    ],
)
def test_check_warns_of_a_provider_that_is_one_letter_from_a_known_one(command, tmp_path, condition, meant):
    policy = tmp_path / "policy.yaml"
    policy.write_text(f"version: 2\nrules:\n- {{id: a, when: '{condition}', reroute: {{route: inhouse}}}}")
    status, output, _ = command("check", policy)
    assert (status, "warning" in output, f"`{meant}`?" in output) == (0, bool(meant), bool(meant))
