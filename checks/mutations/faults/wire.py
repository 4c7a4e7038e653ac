"""Faults in the wire gate."""

from checks.mutations.fault import in_file

FAULTS = [
    *in_file(
        "acs_harness/wire/answers.py",
        (
            "release-a-held-stream-early",
            "if reading.is_stream and not (call.holds or call.rewriters):",
            "if reading.is_stream:",
            "core/wire/test_stacks.py::test_edits_reach_the_provider_and_the_caller",
        ),
        (
            "deliver-the-unredacted-answer",
            "passed = [answer.encode()]",
            "passed = chunks",
            "core/wire/test_stacks.py::test_edits_reach_the_provider_and_the_caller",
        ),
    ),
    *in_file(
        "acs_harness/wire/gate.py",
        (
            "send-the-unedited-request",
            "return partial(exchange.send, edit), edit",
            "return partial(exchange.send, None), None",
            "core/wire/test_stacks.py::test_edits_reach_the_provider_and_the_caller",
        ),
        (
            "ignore-a-reroute",
            "if call.route is not None:",
            "if False:",
            "core/wire/test_reroute.py::test_nothing_of_the_first_provider_follows",
        ),
        (
            "pass-a-streamed-upload-unread",
            "if exchange.body is None and must_load_body(exchange):",
            "if False:",
            "core/wire/test_stacks.py::test_a_streamed_request_is_read",
        ),
    ),
    *in_file(
        "acs_harness/wire/reroute.py",
        (
            "keep-the-old-key",
            "headers.update(credential)",
            'headers.update(credential | {"authorization": exchange.header("authorization")})',
            "core/wire/test_reroute.py::test_nothing_of_the_first_provider_follows",
        ),
    ),
    *in_file(
        "acs_harness/wire/spotting.py",
        (
            "pass-an-unreadable-request",
            "return UnreadableRequest(error)",
            "return None",
            "core/wire/test_refusals.py::test_a_broken_request_or_coding_is_refused",
        ),
    ),
    *in_file(
        "acs_harness/wire/live.py",
        (
            "release-the-rest-of-a-refused-stream",
            "self._rest = Relay(error=refusal)",
            "self._rest = Relay([self._reading.rest()], error=refusal)",
            "core/wire/test_streams.py::test_a_modify_of_a_live_answer_is_a_deny",
        ),
    ),
    *in_file(
        "acs_harness/wire/stacks/sockets.py",
        (
            "let-a-connection-to-a-route-by",
            " or server in named",
            "",
            "core/wire/test_net.py::test_a_connection_to_a_route_is_judged_by_its_address",
        ),
        (
            "let-a-tunnel-by",
            "if tunnelled and (",
            "if False and (",
            "core/wire/test_net.py::test_a_tunnel_through_a_proxy_is_judged_by_the_name_in_its_handshake",
        ),
    ),
    *in_file(
        "acs_harness/wire/unsent.py",
        (
            "believe-an-earlier-attempts-failure",
            "(outer.__cause__, *outer.args)",
            "(outer.__cause__, outer.__context__, *outer.args)",
            "core/wire/test_unsent.py::test_a_call_that_left_may_have_run_whatever_failed_before_it",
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
    *in_file(
        "acs_harness/wire/spotting.py",
        (
            "miss-a-post-under-a-route",
            "is_under_route(route, server, path) for",
            "False for",
            "core/wire/test_model_hosts.py::test_an_unknown_post_is_judged_at_a_model_host_or_under_a_route",
        ),
        (
            "miss-a-post-to-a-gateway",
            "gateway.serves(server, path)",
            "False",
            "core/wire/test_links.py::test_an_unknown_endpoint_at_a_gateway_is_linked",
        ),
    ),
    *in_file(
        "acs_harness/calls/providers.py",
        (
            "take-any-path-for-the-route",
            "return name if not path or",
            "return name if True or",
            "core/wire/test_route_names.py::test_a_call_to_another_server_behind_the_routes_address_is_moved",
        ),
    ),
    *in_file(
        "acs_harness_guardian/rules/reroute.py",
        (
            "take-a-provider-for-its-namesake-route",
            " and not is_namesake",
            "",
            "core/wire/test_route_names.py::test_a_call_to_a_provider_is_moved_to_a_route_of_the_same_name",
        ),
    ),
    *in_file(
        "acs_harness/calls/uploads.py",
        (
            "pass-every-upload",
            'turn.terms.additions.get("uploads") is True',
            "False",
            "core/wire/test_model_hosts.py::test_what_a_search_finds_is_redacted_under_version_2",
        ),
    ),
    *in_file(
        "acs_harness/formats/generic/answer.py",
        (
            "filter-a-stream-with-no-codec",
            "can_be_filtered = False",
            "can_be_filtered = True",
            "core/wire/test_masking_elsewhere.py::test_a_placeholder_in_pieces_is_restored",
        ),
    ),
    *in_file(
        "acs_harness/formats/generic/texts.py",
        (
            "restore-for-an-untrusted-tool-with-no-codec",
            "text.tool = tool",
            "text.tool = None",
            "core/wire/test_masking_elsewhere.py::test_only_a_trusted_tool_gets_the_real_value_in_any_copy_of_its_call",
        ),
    ),
]
