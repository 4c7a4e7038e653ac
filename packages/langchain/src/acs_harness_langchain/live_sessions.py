"""Refuses live sessions of Nova Sonic, in whose two-way stream no call can be held for a verdict."""

from __future__ import annotations

from typing import Any

from acs_harness.adapter import Function, refuse_unjudgeable, sending_instance
from acs_harness_langchain.patches import PATCHES


@PATCHES.wrap(
    "langchain_aws.chat_models.bedrock_nova_sonic:ChatBedrockNovaSonic.create_session",
    why="Refuses a live session, unless `invoke` or `stream` opens it for one call that has had its verdict",
    when="optional",
)
def _refuse_session(create_session: Function, model: Any, **options: Any) -> Any:
    if sending_instance() is not model:
        refuse_unjudgeable("A live session cannot be judged call by call. Use invoke or stream.")
    return create_session(model, **options)
