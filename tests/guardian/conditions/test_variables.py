"""What a condition reads, and the values that must not slip past one."""

import json
import math

import pytest

from acs_harness_guardian.conditions.expressions import Condition
from acs_harness_guardian.prices.model_names import same_model
from tests.guardian.client import Session, new_id


def deny_when(condition, hook="modelCallRequest"):
    return f"- {{id: rule, hook: {hook}, when: {json.dumps(condition)}, deny: Matched.}}"


def test_every_variable_of_a_model_call(session_under):
    condition = """agent == "billing" && tenant == "acme" && user.id == "alice" && user.roles == ["admin"]
        && context.plan.seats == 3 && session.tools == ["crm"] && operation == "chat" && purpose == "tool"
        && model.name == "m" && model.provider == "openai" && server.address == "api.openai.com"
        && server.port == 443 && estimated_input_tokens == 100 && tool_text_in_instructions == ["web"]
        && usage.input_tokens == 7 && usage.output_tokens == 8 && answer.model == "n" && answer.other_model
        && text == "Hello"
    """
    caller = {"user": "alice", "roles": ["admin"], "marks": {"context": {"plan": {"seats": 3}}}}
    session = session_under(deny_when(condition, "modelCallResult"), agent="billing", tenant="acme", **caller)
    extra = {"purpose": "tool", "tools_in_history": ["crm"], "tool_text_in_instructions": ["web"]}
    assert session.result(session.call("m", extra=extra), "n", used=(7, 8))["reasoning"] == "Matched."


def test_unknown_strings_are_empty(session_under):
    session = session_under(
        deny_when('server.address + purpose + user.id + tenant == "" && size(context) == 0')
    )
    assert session.call(server=None)["reasoning"] == "Matched."


def test_a_tool_result_sees_the_arguments_of_its_request(session_under):
    session = session_under(deny_when('tool.args.path == "/hr" && text.contains("pay")', "toolCallResult"))
    for path, decision in (("/hr", "deny"), ("/docs", "allow")):
        reference = session.tool("read", path=path)["request_id"]
        assert session.tool_result("read", "payroll", request_id_ref=reference)["decision"] == decision
    assert "not known" in session.tool_result("read", "x", request_id_ref=new_id())["reasoning"]


@pytest.mark.parametrize(
    "arguments", [{}, {"amount": "secret-900"}, {"amount": None}, {"amount": "nan"}, {"amount": [900]}]
)
def test_an_expression_that_fails_is_a_deny_that_quotes_nothing(session_under, arguments):
    verdict = session_under(deny_when("tool.args.amount > 100", "toolCallRequest")).tool("t", **arguments)
    assert (verdict["decision"], verdict["reason_codes"]) == ("deny", ["rule"])
    assert "`rule` cannot be evaluated" in verdict["reasoning"]
    assert "secret" not in json.dumps(verdict)


def test_a_value_that_is_not_true_or_false_is_a_deny(session_under):
    session = session_under(deny_when("tool.args.force", "toolCallRequest"))
    assert [session.tool("t", force=value)["decision"] for value in (False, 0, "")] == [
        "allow",
        "deny",
        "deny",
    ]


def test_a_nul_hides_nothing(session_under):
    condition = 'text.contains("secret") || tool.name == "safe" || has(tool.args.options.all)'
    session = session_under(deny_when(condition, "toolCallRequest"))
    assert session.tool("t", options={}, note=["a\0secret"])["reasoning"] == "Matched."
    assert session.tool("safe\0not", options={"all\0not": 1})["decision"] == "allow"


def test_text_that_spells_nan_does_not_pass_a_comparison(session_under):
    session = session_under(deny_when('double(tool.args.n) > 100.0 || "double(" == ""', "toolCallRequest"))
    decisions = [
        session.tool("t", n=value)["decision"] for value in ("5", 5, 5.5, "500", "NaN", " -nan", "x")
    ]
    assert decisions == ["allow"] * 3 + ["deny"] * 4


@pytest.mark.parametrize(
    "ratio",
    [
        "tool.args.a / tool.args.b",
        'double(tool.args.a) / double(tool.args["b"]) // a/b\n',
        "-tool.args.a / -tool.args.b - 0.0",
        "tool.args.a / (tool.args.b / 1.0e+0) / 1e-0 * double(4u / 4u) * double(size('/') / 1)",
        "[tool.args.a / [tool.args.b][0], 1.0][0]",
    ],
)
def test_a_division_by_zero_does_not_pass_a_comparison(write_policy, embed, ratio):
    for when in (f"{ratio} > 0.5", f"0.5 < {ratio}"):
        rule = json.dumps([{"id": "rule", "hook": "toolCallRequest", "when": when, "deny": "No."}])
        session = Session(embed(write_policy(rule)).handle).start()
        verdicts = [session.tool("t", a=a, b=b) for a, b in ((1.0, 4.0), (3.0, 4.0), (0.0, 0.0))]
        assert [verdict["decision"] for verdict in verdicts] == ["allow", "deny", "deny"]
        assert verdicts[1]["reasoning"] == "No."


def test_a_nan_does_not_pass_a_comparison(write_policy, embed):
    session = Session(embed(write_policy(deny_when("tool.args.n > 100", "toolCallRequest"))).handle).start()
    assert session.tool("t", n=math.nan)["decision"] == "deny"
    assert session.call(temperature=0.5, tokens=math.nan)["code"] == -32602


def test_a_list_too_long_to_search_is_a_deny(session_under):
    session = session_under(deny_when("tool.args.ids.exists(id, id == 1)", "toolCallRequest"))
    assert session.tool("t", ids=[0] * 20_000)["decision"] == "deny"


def test_a_detached_call_is_denied_only_by_rules_that_need_its_session_or_caller(judge):
    cases = {
        deny_when('"crm" in session.tools'): "deny",
        deny_when('user.id == "mallory"'): "deny",
        "- {id: rule, budget: {tokens: 100000}}": "deny",
        "- {id: rule, budget: {tokens: 100000, per: agent}}": "allow",
        deny_when('model.name == "user.id" // not tenant'): "allow",
    }
    for rules, decision in cases.items():
        verdict = Session(judge(rules), marks={"detached": True}).start().call()
        assert verdict["decision"] == decision, rules
        assert ("detached" in verdict.get("reasoning", "")) == (decision == "deny")


@pytest.mark.parametrize(
    ("source", "reads"),
    [
        ('user\n  . id == "a" && .tenant == ""', {"user.id", "tenant"}),
        ('tool.args.text == "text" && tool.args["a"].agent == 1', {"tool.args"}),
        ('"text" == agent && "\\"" != purpose', {"agent", "purpose"}),
        ('"x" in .session.tools', {"session.tools"}),
        ('["a"].exists(x, text.lowerAscii().contains(x))', {"text"}),
    ],
)
def test_which_variables_a_condition_reads(source, reads):
    assert set(Condition(source).reads) == reads


@pytest.mark.parametrize(
    ("sent", "answered", "same"),
    [
        ("gpt-4.1-mini", "gpt-4.1-mini-2025-04-14", True),
        ("gpt-4", "gpt-4-0613", True),
        ("claude-3-5-haiku-latest", "claude-3-5-haiku-20241022", True),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5-20250929", True),
        ("claude-sonnet-4-5@20250929", "claude-sonnet-4-5-20250929", True),
        ("models/gemini-2.0-flash", "gemini-2.0-flash-001", True),
        ("llama3", "llama3:latest", True),
        ("gpt-4.1", "gpt-4.1-mini-2025-04-14", False),
        ("claude-opus-4", "claude-opus-4-1-20250805", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("deepseek-v3", "deepseek-v2", False),
        ("one/model", "other/model", False),
        ("", "gpt-4.1", False),
    ],
)
def test_a_dated_version_is_the_same_model(sent, answered, same):
    assert same_model(sent, answered) is same
