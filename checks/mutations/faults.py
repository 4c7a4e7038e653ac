"""One-line faults in the enforcing code, each with the test that must catch it."""

from typing import NamedTuple


class Fault(NamedTuple):
    """`old` is part of exactly one line of `file`, and `new` takes its place."""

    name: str
    file: str
    old: str
    new: str
    test: str


def in_file(file: str, *faults: tuple[str, str, str, str]) -> list[Fault]:
    return [Fault(name, file, old, new, f"tests/{test}") for name, old, new, test in faults]


PROTOCOL = [
    *in_file(
        "acs_harness/protocol/replies.py",
        (
            "skip-verification",
            "if signer is not None and not signer.verifies(reply, member):",
            "if False:",
            "core/test_protocol.py::test_any_changed_member_of_a_signed_reply_is_refused",
        ),
        (
            "accept-another-rpc-id",
            'if reply.get("id") != request["id"]:',
            "if False:",
            "core/test_binding.py::test_a_signed_reply_to_another_request_is_refused",
        ),
        (
            "proceed-on-any-guardian-error",
            "follows_posture=code == failures.INTERNAL_ERROR_CODE",
            "follows_posture=True",
            "core/test_failures.py::test_the_failure_table",
        ),
        (
            "proceed-on-rate-limit",
            "if status == 429:",
            "if False:",
            "core/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/protocol/signing.py",
        (
            "accept-any-mac",
            'and hmac.compare_digest(expected, signature["value"])',
            "",
            "core/test_protocol.py::test_any_changed_byte_of_a_signed_reply_is_refused",
        ),
        (
            "one-key-for-all-sessions",
            'session_id.encode() + b"\\x01"',
            'b"\\x01"',
            "core/test_protocol.py::test_session_keys",
        ),
    ),
    *in_file(
        "acs_harness/protocol/decisions.py",
        (
            "accept-another-request-id",
            'if result.get("request_id") != request_id:',
            "if False:",
            "core/test_binding.py::test_a_signed_reply_to_another_request_is_refused",
        ),
        (
            "proceed-on-a-malformed-deny",
            "follows_posture=kind not in (DENY, MODIFY, ASK, DEFER)",
            "follows_posture=True",
            "core/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/protocol/modifications.py",
        (
            "take-an-empty-modify-as-allow",
            "if not entries and not overrides:",
            "if False:",
            "core/test_protocol.py::test_an_empty_or_invalid_modify_cannot_be_applied",
        ),
    ),
]

EMITTER = [
    *in_file(
        "acs_harness/emitter/emitter.py",
        (
            "ignore-the-guardians-posture",
            " and not terms.denies_on_failure",
            "",
            "core/test_failures.py::test_a_guardian_can_tighten_the_posture",
        ),
        (
            "accept-a-guardian-that-ignores-model-calls",
            "if missing := self.settings.require - terms.evaluated:",
            "if missing := set():",
            "core/test_failures.py::test_a_guardian_that_ignores_model_calls_is_refused_with_the_way_out",
        ),
        (
            "always-send-content",
            "settings.send_content or self.channel.needs_content",
            "True",
            "core/test_verdicts.py::test_content_is_off_by_default",
        ),
    ),
    *in_file(
        "acs_harness/emitter/channels.py",
        (
            "proceed-on-a-large-envelope",
            "failure.follows_posture = False",
            "pass",
            "core/test_failures.py::test_a_failure_on_a_large_envelope_blocks_under_either_posture",
        ),
        (
            "take-a-silent-guardian-for-a-dead-one",
            "if is_timeout(error):",
            "if False:",
            "core/test_failures.py::test_the_failure_table",
        ),
    ),
    *in_file(
        "acs_harness/emitter/sessions.py",
        (
            "share-a-session-between-users",
            "[*name, generation]",
            "[name.agent, name.name, generation]",
            "core/test_runs.py::test_one_name_is_another_session_for_another_user_or_tenant",
        ),
    ),
]

STEPS = [
    *in_file(
        "acs_harness/judging/judge.py",
        (
            "invert-the-verdict",
            "if (decision.kind == ALLOW and",
            "if (decision.kind != ALLOW and",
            "core/test_verdicts.py::test_a_refused_tool_step_gives_the_neutral_sentence",
        ),
        (
            "fail-open",
            "blocked = step.can_block and not proceeds and not sender.harness.watching",
            "blocked = False",
            "core/test_failures.py::test_the_failure_table",
        ),
        (
            "drop-a-modify-that-cannot-be-applied",
            "problem = str(error)",
            "return",
            "core/test_verdicts.py::test_what_the_seam_gate_cannot_apply_is_a_deny",
        ),
        (
            "release-on-a-yes-alone",
            "approved = True",
            "return decision",
            "core/test_verdicts.py::test_only_the_next_verdict_releases_an_approved_step",
        ),
    ),
    *in_file(
        "acs_harness/judging/approvals.py",
        (
            "take-anything-truthy-as-a-yes",
            "if answer is True else",
            "if answer else",
            "core/test_verdicts.py::test_anything_but_a_yes_in_time_is_a_deny",
        ),
    ),
    *in_file(
        "acs_harness/calls/model_call.py",
        (
            "ask-only-one-of-two-guards",
            "for turn in self._turns:",
            "for turn in self._turns[:1]:",
            "core/test_runs.py::test_under_two_guards_both_must_allow",
        ),
        (
            "treat-a-timeout-as-a-failure",
            'return "timeout" if is_timeout(error) else type(error).__name__',
            "return type(error).__name__",
            "wire/test_stacks.py::test_a_failure_is_reported_and_raised_as_it_is",
        ),
    ),
    *in_file(
        "acs_harness/calls/retries.py",
        (
            "let-a-fallback-undo-a-refused-answer",
            "self._run.refusals.final = refusal",
            "pass",
            "core/test_runs.py::test_a_fallback_may_answer_after_a_refused_request_but_not_after_a_refused_result",
        ),
    ),
    *in_file(
        "acs_harness/calls/tuning.py",
        (
            "let-a-cap-raise-a-limit",
            "self.max_tokens is not None and 0 < self.max_tokens <= limit",
            "False",
            "core/test_verdicts.py::test_an_adapter_is_never_asked_to_raise_a_limit",
        ),
        (
            "cap-above-the-models-maximum",
            "min(limit, most_output_tokens(self.model) or limit)",
            "limit",
            "formats/test_accepted_edits.py::test_a_cap_is_never_above_the_models_maximum",
        ),
    ),
    *in_file(
        "acs_harness/translation/requests/members.py",
        (
            "drop-what-cannot-be-translated",
            "if value and name not in known:",
            "if False:",
            "translation/test_requests.py::test_what_has_no_place_is_refused_by_name",
        ),
    ),
    *in_file(
        "acs_harness/translation/answers/completion.py",
        (
            "run-a-tool-call-that-was-cut-off",
            "completion.calls.pop()",
            "pass",
            "translation/test_answers.py::test_a_call_that_the_limit_cut_off_is_left_out",
        ),
    ),
    *in_file(
        "acs_harness/calls/outgoing.py",
        (
            "skip-a-redaction",
            "content.redact_all((path[1:], replacement) for path, replacement in redactions)",
            "pass",
            "core/test_verdicts.py::test_a_request_and_an_answer_are_redacted",
        ),
        (
            "send-unknown-content-unseen",
            'raise Unreadable("the Guardian is to see the content, and this request\'s format is unknown")',
            "pass",
            "wire/test_refusals.py::test_an_unknown_format_is_judged_by_address_and_model",
        ),
        (
            "translate-before-an-outer-guards-edit",
            "if translates and changes:",
            "if translates and route_name:",
            "wire/test_translation.py::test_a_cap_and_an_outer_guards_redaction_are_translated_too",
        ),
        (
            "move-a-call-that-cannot-move",
            "self.request.check_movable()",
            "pass",
            "wire/test_reroute.py::test_a_call_that_depends_on_the_first_provider_goes_nowhere",
        ),
    ),
    *in_file(
        "acs_harness/calls/incoming.py",
        (
            "deliver-an-unreadable-answer",
            "yield from turn.cannot_ask(step, problem)",
            "pass",
            "wire/test_streams.py::test_garbage_in_a_live_stream_ends_it",
        ),
        (
            "pretend-to-redact-a-live-answer",
            "if self.frozen:",
            "if False:",
            "wire/test_streams.py::test_a_modify_of_a_live_answer_is_a_deny",
        ),
    ),
    *in_file(
        "acs_harness/calls/tool_call.py",
        (
            "run-a-tool-with-its-old-arguments",
            "self._arguments.update(change.overrides)",
            "pass",
            "core/test_verdicts.py::test_a_tool_runs_with_the_changed_arguments_and_keeps_the_others_as_they_were",
        ),
    ),
]

WIRE = [
    *in_file(
        "acs_harness/wire/answers.py",
        (
            "release-a-held-stream-early",
            "if reading.is_stream and not call.holds:",
            "if reading.is_stream:",
            "wire/test_stacks.py::test_edits_reach_the_provider_and_the_caller",
        ),
        (
            "deliver-the-unredacted-answer",
            "passed = [answer.encode()]",
            "passed = chunks",
            "wire/test_stacks.py::test_edits_reach_the_provider_and_the_caller",
        ),
    ),
    *in_file(
        "acs_harness/wire/gate.py",
        (
            "send-the-unedited-request",
            "return partial(exchange.send, edit), edit",
            "return partial(exchange.send, None), None",
            "wire/test_stacks.py::test_edits_reach_the_provider_and_the_caller",
        ),
        (
            "ignore-a-reroute",
            "if call.route is not None:",
            "if False:",
            "wire/test_reroute.py::test_nothing_of_the_first_provider_follows",
        ),
        (
            "pass-a-streamed-upload-unread",
            "if exchange.body is None and must_load_body(exchange):",
            "if False:",
            "wire/test_stacks.py::test_a_streamed_request_is_read",
        ),
    ),
    *in_file(
        "acs_harness/wire/reroute.py",
        (
            "keep-the-old-key",
            "headers.update(credential)",
            'headers.update(credential | {"authorization": exchange.header("authorization")})',
            "wire/test_reroute.py::test_nothing_of_the_first_provider_follows",
        ),
    ),
    *in_file(
        "acs_harness/wire/spotting.py",
        (
            "pass-an-unreadable-request",
            "return UnreadableRequest(error)",
            "return None",
            "wire/test_refusals.py::test_a_broken_request_or_coding_is_refused",
        ),
    ),
    *in_file(
        "acs_harness/wire/live.py",
        (
            "release-the-rest-of-a-refused-stream",
            "self._rest = Relay(error=refusal)",
            "self._rest = Relay([reading.rest()], error=refusal)",
            "wire/test_streams.py::test_a_modify_of_a_live_answer_is_a_deny",
        ),
    ),
]

ADAPTER_KIT = [
    *in_file(
        "acs_harness/adapter/codec_events.py",
        (
            "stream-a-tool-call-at-the-seam",
            "waits=waits or len(candidates) > 1,",
            "waits=False,",
            "core/test_codec_events.py::test_tool_calls_and_further_candidates_wait",
        ),
        (
            "stream-a-repeat-past-the-seam-filter",
            " or found.points or bool(found.wholes),",
            " or found.points,",
            "core/test_codec_events.py::test_text_that_a_filter_cannot_follow_is_fixed",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam.py",
        (
            "trust-a-call-that-missed-the-wire",
            "if self._mark.exchanges or self.call.is_cache_hit(result):",
            "if True:",
            "core/test_verdicts.py::test_a_call_that_never_reached_the_wire_is_judged_late",
        ),
        (
            "release-a-seam-stream-early",
            "return self.judged.passive",
            "return True",
            "core/test_verdicts.py::test_a_stream_at_the_seam_is_held_until_its_verdict",
        ),
        (
            "call-the-model-with-the-unedited-request",
            "return self._prepare(request) if self.judged.edited and not self._stored else None",
            "return None",
            "core/test_verdicts.py::test_a_request_and_an_answer_are_redacted",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam.py",
        (
            "pass-a-held-seam-stream-live",
            "and not self.judged.holds and",
            "and",
            "core/test_seam_kit.py::test_a_stream_is_held_if_its_answer_may_be_denied",
        ),
        (
            "leave-a-cached-answer-unjudged",
            "self._run.uses_wire and not stored",
            "self._run.uses_wire",
            "core/test_seam_kit.py::test_a_stored_answer_is_judged_even_for_a_stock_model",
        ),
    ),
    *in_file(
        "acs_harness/adapter/seam_stream.py",
        (
            "pass-a-seam-item-that-waits",
            "not (chunk.waits or (",
            "not (False or (",
            "core/test_seam_kit.py::test_text_is_live_and_the_end_waits",
        ),
        (
            "hide-text-that-was-taken-back",
            "if text.strip() not in",
            "if False and text not in",
            "core/test_seam_kit.py::test_live_text_that_the_model_takes_back_is_judged",
        ),
    ),
    *in_file(
        "acs_harness/adapter/live_text.py",
        (
            "skip-the-filter-at-the-seam",
            '"".join(self._filter.feed(piece)) if self._rewriters else piece',
            "piece",
            "core/test_seam_kit.py::test_a_match_across_pieces_is_filtered",
        ),
    ),
    *in_file(
        "acs_harness/adapter/settings.py",
        (
            "drop-a-model-override",
            'raise CannotApply("this kind of model cannot be told to run another")',
            "return",
            "core/test_seam_kit.py::test_a_change_that_the_call_cannot_carry_is_a_deny",
        ),
        (
            "leave-the-limit-in-extra-body",
            "layer[name] = lowered(layer[name])",
            "pass",
            "core/test_seam_kit.py::test_a_cap_reaches_extra_body",
        ),
        (
            "let-extra-body-replace-the-prompt",
            "            check_prompt_kept(body)",
            "            pass",
            "core/test_seam_kit.py::test_an_extra_body_that_replaces_the_prompt_is_refused",
        ),
    ),
    *in_file(
        "acs_harness/runs/refusals.py",
        (
            "reuse-an-approval-below-the-seam",
            "self.approvals.pop(turn,",
            "self.approvals.get(turn,",
            "core/test_seam_kit.py::test_an_approval_covers_one_call_below_to_the_same_model",
        ),
        (
            "carry-an-approval-to-another-model",
            "return questions if is_same else set()",
            "return questions",
            "core/test_seam_kit.py::test_an_approval_covers_one_call_below_to_the_same_model",
        ),
    ),
    *in_file(
        "acs_harness/adapter/tools.py",
        (
            "show-a-refused-tool-result",
            "return _BLOCKED if call.refusal is not None else ToolOutcome(value, replacement)",
            "return ToolOutcome(value, replacement)",
            "core/test_verdicts.py::test_a_refused_tool_step_gives_the_neutral_sentence",
        ),
    ),
]

CODECS = [
    *in_file(
        "acs_harness/formats/sse.py",
        (
            "pass-a-tool-call-before-its-verdict",
            "if self._take(event) is Flow.PASS and",
            "if self._take(event) is not Flow.DROP and",
            "formats/test_block_answers.py::test_a_live_stream_passes_text_and_withholds_the_tool_call_and_the_end",
        ),
        (
            "redact-only-the-first-delta",
            'container[key] = "" if position else new',
            "container[key] = container[key] if position else new",
            "formats/test_openai_properties.py::test_a_redaction_leaves_no_copy",
        ),
    ),
    *in_file(
        "acs_harness/formats/copies.py",
        (
            "leave-a-copy-of-redacted-text",
            "also_write(original, text.write)",
            "pass",
            "formats/test_copies.py::test_a_repeated_text_is_shown_once_and_redacted_everywhere",
        ),
    ),
    *in_file(
        "acs_harness/formats/json_body.py",
        (
            "read-one-of-two-repeated-members",
            "raise _RepeatedMember",
            "pass",
            "formats/test_json_body.py::test_what_could_hide_text_is_refused_without_quoting_it",
        ),
    ),
    *in_file(
        "acs_harness/formats/recognition.py",
        (
            "miss-an-escaped-path",
            'if "%" in path:',
            "if False:",
            "formats/test_recognition.py::test_model_calls",
        ),
    ),
    *in_file(
        "acs_harness/formats/openai/paths.py",
        (
            "pass-a-batch-job",
            "if _is_batch(path, body):",
            "if False:",
            "formats/test_recognition.py::test_what_cannot_be_judged_is_refused",
        ),
    ),
]

SESSIONS_AND_GATEWAYS = [
    *in_file(
        "acs_harness/emitter/emitter.py",
        (
            "keep-no-copy-of-a-session",
            "session.touched.learn(decision.policy_data)",
            "pass",
            "guardian/test_lost_sessions.py::test_full_tables",
        ),
        (
            "send-the-copy-only-with-a-handshake",
            "message.metadata = session.touched.added_to(message.metadata)",
            "pass",
            "guardian/test_lost_sessions.py::test_a_replica_with_its_own_memory",
        ),
    ),
    *in_file(
        "acs_harness/emitter/sessions.py",
        (
            "forget-a-session-that-leaves-the-table",
            "self._past[name] = generation, entries",
            "pass",
            "guardian/test_lost_sessions.py::test_full_tables",
        ),
    ),
    *in_file(
        "acs_harness/emitter/channels.py",
        (
            "proceed-past-slow-rules-with-a-long-prompt",
            "follows_posture=is_small",
            "follows_posture=True",
            "guardian/test_under_load.py::test_the_embedded_guardian_honours_timeout",
        ),
    ),
    *in_file(
        "acs_harness/runs/turn.py",
        (
            "give-a-subagent-a-copy-of-its-own",
            "session.touched = self.parent.session.touched",
            "pass",
            "guardian/test_lost_sessions.py::test_a_subagent_on_a_replica_that_has_not_seen_the_tool",
        ),
    ),
    *in_file(
        "acs_harness/calls/retrieval.py",
        (
            "skip-a-retrievals-redaction",
            'redact_all({"results": tree}, change.redactions)',
            "pass",
            "guardian/test_labels.py::test_a_retrieval_is_the_standards_step",
        ),
    ),
    *in_file(
        "acs_harness/calls/linking.py",
        (
            "send-the-link-to-any-route",
            "self.asks_gateway if route is None else self._has(route)",
            "True",
            "wire/test_links.py::test_an_outer_guards_reroute_does_not_take_the_link_along",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/label.py",
        (
            "lose-a-detached-retrievals-label",
            "if step.method not in methods.MODEL_HOOKS:",
            "if False:",
            "guardian/test_labels.py::test_a_label_with_no_conversation_to_hold_it_denies_the_retrieval",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/decide.py",
        (
            "judge-a-rerouted-call-as-asked",
            "if destination and policy.version > 1:",
            "if False:",
            "guardian/test_destinations.py::test_in_version_2_a_reroute_passes_no_deny_rule",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/gateways.py",
        (
            "take-a-made-up-link",
            ' or not hmac.compare_digest(record["digest"], _digest(link))',
            "",
            "guardian/test_gateways.py::test_a_made_up_or_lapsed_link_is_refused",
        ),
        (
            "take-a-lapsed-link",
            "_linked_call(step.request, step.stored) is not None:",
            "True:",
            "guardian/test_gateways.py::test_a_made_up_or_lapsed_link_is_refused",
        ),
        (
            "judge-a-gateways-call-without-its-tenant",
            '{"tenant_id": continued["tenant"] or None}',
            "{}",
            "guardian/test_gateways.py::test_rules_see_the_applications_caller_and_the_true_destination",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/approvals.py",
        (
            "let-any-approval-cover-a-gateways-question",
            'set(ruling.asking_rules()) <= set(continued["approved"])',
            "True",
            "guardian/test_gateways.py::test_an_approval_at_the_applications_hop_is_not_asked_again",
        ),
    ),
]

FLEET = [
    *in_file(
        "acs_harness_guardian/engine/access.py",
        (
            "speak-as-any-agent",
            "if not rights.covers_agent(request.agent):",
            "if False:",
            "guardian/test_key_rights.py::test_an_agent_or_tenant_is_checked_at_the_handshake_and_at_each_step",
        ),
        (
            "act-for-any-tenant",
            "if not rights.covers_tenant(request.tenant):",
            "if False:",
            "guardian/test_key_rights.py::test_an_agent_or_tenant_is_checked_at_the_handshake_and_at_each_step",
        ),
        (
            "step-in-any-session",
            "if not _covers_family(rights, stored, request.session_id):",
            "if False:",
            "guardian/test_key_rights.py::test_a_session_is_its_owners",
        ),
        (
            "adopt-any-session",
            "if not _covers_family(rights, stored, addresses.subagent(request)):",
            "if False:",
            "guardian/test_key_rights.py::test_a_session_is_its_owners",
        ),
        (
            "stay-in-anothers-family",
            '(session_id, stored.family(session_id).get("root", session_id))',
            "(session_id,)",
            "guardian/test_key_rights.py::test_a_named_sessions_id_cannot_be_taken_in_advance",
        ),
        (
            "evict-without-proof",
            'if hello.session_id != named_id(name, rpc.count(named, "generation") or 0):',
            "if False:",
            "guardian/test_key_rights.py::test_a_session_is_its_owners",
        ),
        (
            "watch-under-enforce",
            'if request.marks.get("mode") == "watch":',
            "if False:",
            "guardian/test_key_rights.py::test_enforce_refuses_a_watcher_that_cannot_be_told_to_enforce",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/addresses.py",
        (
            "settle-anothers-answer",
            "if result.rights.is_limited else",
            "if False else",
            "guardian/test_key_rights.py::test_anothers_background_answer_is_not_settled",
        ),
    ),
    *in_file(
        "acs_harness_guardian/server/service.py",
        (
            "any-key-is-an-admin",
            "if not rights.admin:",
            "if False:",
            "guardian/test_key_rights.py::test_only_an_admin_sees_budgets_and_only_within_its_rights",
        ),
        (
            "replay-a-reset",
            "self._take_once(request)",
            "pass",
            "guardian/test_key_rights.py::test_a_reset_is_logged_with_its_key_and_cannot_be_replayed",
        ),
        (
            "allow-an-unlogged-step",
            "if not self._write(line):",
            "if self._write(line) is None:",
            "guardian/test_log_and_metrics.py::test_a_step_that_cannot_be_logged_is_refused_and_charged_nothing",
        ),
        (
            "charge-an-unlogged-call",
            "self.engine.withdraw(judgement)",
            "pass",
            "guardian/test_log_and_metrics.py::test_a_step_that_cannot_be_logged_is_refused_and_charged_nothing",
        ),
    ),
    *in_file(
        "acs_harness_guardian/replay/changes.py",
        (
            "count-undecided-as-allowed",
            "if self.open_rules:",
            "if False:",
            "commands/test_replay.py::test_lines_of_the_last_release_are_undecided_where_they_lack_a_variable",
        ),
    ),
]

GUARDIAN = [
    *in_file(
        "acs_harness_guardian/server/exchange.py",
        (
            "serve-a-forged-request",
            'if not signer.verifies(envelope, "params"):',
            "if False:",
            "guardian/test_server.py::test_a_request_that_cannot_be_trusted_gets_an_unsigned_error_and_changes_nothing",
        ),
        (
            "serve-a-stale-request",
            "* 1000 > SKEW_WINDOW_MS:",
            "> SKEW_WINDOW_MS:",
            "guardian/test_server.py::test_a_timestamp_outside_the_window",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/pipeline.py",
        (
            "serve-a-replay",
            "chain.refuse_replay(request, stored) if request_hash else []",
            "[]",
            "guardian/test_server.py::test_replays_of_a_step_a_nonce_and_a_hello",
        ),
        (
            "let-a-harness-proceed-on-a-bug",
            'rpc.INVALID_PARAMS, f"The step cannot',
            'rpc.INTERNAL_ERROR, f"The step cannot',
            "guardian/test_server.py::test_a_bug_is_no_error_that_a_harness_may_proceed_on",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/decide.py",
        (
            "skip-a-rule-that-cannot-be-evaluated",
            "if step.method not in CLOSING_METHODS:",
            "if False:",
            "guardian/test_variables.py::test_an_expression_that_fails_is_a_deny_that_quotes_nothing",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/ruling.py",
        (
            "take-the-highest-cap",
            "self.overrides[parameter] = min(",
            "self.overrides[parameter] = max(",
            "guardian/test_rules.py::test_the_lowest_cap_wins_and_never_raises_a_limit",
        ),
        (
            "let-ask-beat-deny",
            '"ask": 2, "deny": 3}',
            '"ask": 3, "deny": 2}',
            "guardian/test_rules.py::test_deny_beats_ask_beats_modify_in_any_order",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/approvals.py",
        (
            "reuse-an-approval",
            "[Expect(address, asked), Delete(address)]",
            "[]",
            "guardian/test_rules.py::test_an_approval_releases_its_step_once",
        ),
        (
            "approve-another-step",
            ' and asked["step"] == _fingerprint(step)',
            "",
            "guardian/test_rules.py::test_an_approval_is_bound_to_the_step_the_session_and_the_caller",
        ),
    ),
    *in_file(
        "acs_harness_guardian/state/effects.py",
        (
            "reserve-nothing",
            'spent + hold["amount"], claim.owner',
            "spent, claim.owner",
            "guardian/test_budgets.py::test_it_reserves_lowers_and_then_denies",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/settlement.py",
        (
            "refund-any-failed-call",
            "if usage is None and _was_rejected(result):",
            "if usage is None:",
            "guardian/test_budgets.py::test_only_a_call_that_cost_nothing_is_given_back",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/hooks.py",
        (
            "stream-live-past-an-answer-rule",
            "if is_exempt(plan.policy, step):",
            "if True:",
            "guardian/test_rules.py::test_streams_go_live_unless_a_rule_can_stop_or_change_an_answer",
        ),
    ),
    *in_file(
        "acs_harness/text/spans.py",
        (
            "leave-the-tail-of-an-overlapping-match",
            "elif span.end > last.end:",
            "else:",
            "guardian/test_redaction.py::test_a_match_inside_a_longer_one_uncovers_none_of_it",
        ),
    ),
]

UNSEEN_AND_UNSENT = [
    *in_file(
        "acs_harness/wire/stacks/sockets.py",
        (
            "let-a-connection-to-a-route-by",
            " or any(route.server == server for route in routes)",
            "",
            "wire/test_net.py::test_a_connection_to_a_route_is_judged_by_its_address",
        ),
        (
            "let-a-tunnel-by",
            "if tunnelled and (",
            "if False and (",
            "wire/test_net.py::test_a_tunnel_through_a_proxy_is_judged_by_the_name_in_its_handshake",
        ),
    ),
    *in_file(
        "acs_harness/wire/unsent.py",
        (
            "believe-an-earlier-attempts-failure",
            "(outer.__cause__, *outer.args)",
            "(outer.__cause__, outer.__context__, *outer.args)",
            "wire/test_unsent.py::test_a_call_that_left_may_have_run_whatever_failed_before_it",
        ),
    ),
    *in_file(
        "acs_harness/runs/turn.py",
        (
            "keep-a-late-verdicts-reservation",
            "yield from withdraw(self.sender, step)",
            "pass",
            "reliability/test_late_verdicts.py::test_a_model_call_whose_verdict_never_came_costs_nothing",
        ),
    ),
]

MASKS_AND_DETECTORS = [
    *in_file(
        "acs_harness_guardian/text/masking.py",
        (
            "one-placeholder-for-all-users",
            '["mask", tenant, user]',
            '["mask", tenant]',
            "guardian/test_masking.py::test_a_placeholder_belongs_to_one_state_tenant_user_and_value",
        ),
        (
            "let-mask-win-over-redact",
            "if winner := winners.overlapping(span):",
            "if winner := None:",
            "guardian/test_masking.py::test_redact_wins",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/mask.py",
        (
            "mask-for-a-harness-that-cannot-restore",
            "elif masker.values[rule.id] and not can_mask:",
            "elif False:",
            "guardian/test_masking.py::test_a_harness_that_cannot_restore_is_refused_only_what_needs_masking",
        ),
        (
            "give-every-tool-the-values",
            "return entry if setting.tools is None else",
            "return entry if True else",
            "guardian/test_masking.py::test_a_tool_gets_a_value_only_if_each_rule_that_found_it_says_so",
        ),
    ),
    *in_file(
        "acs_harness_guardian/text/outside.py",
        (
            "take-an-error-page-for-an-answer",
            "if status != 200:",
            "if False:",
            "guardian/test_outside_detectors.py::test_no_good_answer_denies_the_step",
        ),
        (
            "take-nan-for-a-low-score",
            " and score >= 0",
            "",
            "guardian/test_outside_detectors.py::test_no_good_answer_denies_the_step",
        ),
    ),
    *in_file(
        "acs_harness_guardian/engine/detection.py",
        (
            "take-a-failed-detector-for-a-clean-one",
            "search.failures[kind] = str(failure)",
            "search.answers[kind] = [()] * len(texts)",
            "guardian/test_outside_detectors.py::test_no_good_answer_denies_the_step",
        ),
    ),
    *in_file(
        "acs_harness_guardian/conditions/expressions.py",
        (
            "skip-the-folded-text",
            " or self._holds_folded(value_of)",
            "",
            "guardian/test_kinds.py::test_a_condition_sees_the_folded_text_too",
        ),
    ),
    *in_file(
        "acs_harness/masking/requests.py",
        (
            "forget-what-the-session-masked",
            "if not memory.by_placeholder:",
            "if True:",
            "guardian/test_masking.py::test_a_value_stays_masked_for_its_session_and_subagents_and_no_further",
        ),
    ),
    *in_file(
        "acs_harness/calls/masks.py",
        (
            "share-values-with-another-persons-subagent",
            " and _person_of(turn.parent) == _person_of(turn)",
            "",
            "guardian/test_masking.py::test_a_subagent_for_another_person_restores_nothing_of_its_parents",
        ),
    ),
]

FAULTS = [
    *PROTOCOL,
    *EMITTER,
    *STEPS,
    *WIRE,
    *UNSEEN_AND_UNSENT,
    *ADAPTER_KIT,
    *CODECS,
    *SESSIONS_AND_GATEWAYS,
    *GUARDIAN,
    *MASKS_AND_DETECTORS,
    *FLEET,
]
