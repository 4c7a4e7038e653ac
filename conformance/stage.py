"""What a scenario works with: a Guardian, two providers, and agents that run in the mode under test."""

import asyncio
import contextvars
import gc
import time
from collections.abc import Callable
from contextlib import aclosing, closing, nullcontext
from dataclasses import dataclass, field
from typing import Any

from acs_harness import ModelRoute
from conformance.driver import Model, Spec
from conformance.ledger import Call, Ledger, NotCovered
from conformance.outcome import Outcome, all_text

PROMPT = "What is new?"
PATIENCE = 10  # seconds to wait for what should take milliseconds


@dataclass
class Turn:
    """One run of an agent, and what its caller does meanwhile."""

    prompt: str = PROMPT
    scope: dict[str, Any] | None = None  # run inside `guard.scope(**scope)`
    on_text: Callable[[], object] | None = None  # called for each piece of the answer
    abandon: bool = False  # stop reading at the first piece
    cancel_when: Callable[[], object] | None = None  # async modes only
    afterwards: Callable[[], object] | None = None  # called in the caller's context
    outcome: Outcome = field(default_factory=Outcome)

    def keeps_reading(self, seen):
        self.outcome.add(seen)
        if seen.text and self.on_text:
            self.on_text()
        return not (seen.text and self.abandon)


class Stage:
    def __init__(self, driver, loop, guardian, provider, inhouse, *, mode, wire):
        self.driver = driver
        self.guardian = guardian
        self.provider = provider
        self.inhouse = inhouse
        self.wire = wire
        self.streamed = mode.endswith("streamed")
        self.sync = mode.startswith("sync")
        self.ledger = Ledger(guardian, inhouse.port)
        self.main = Model("main-model", provider.url, "provider-key")
        self.helper = Model("helper-model", provider.url, "provider-key")
        self.spare = Model("spare-model", inhouse.url, "spare-key")
        self._loop = loop
        self._agents = []

    def has(self, feature):
        return feature not in self.driver.lacks

    def guard(self, **settings):
        base_url = self.inhouse.url + ("/v1beta" if self.driver.api == "gemini" else "/v1")
        route = ModelRoute(base_url=base_url, api_key="route-key")
        return self.guardian.guard(**{"wire": self.wire, "routes": {"inhouse": route}} | settings)

    def agent(self, **spec):
        if "guard" not in spec:
            spec["guard"] = self.guard()
        self._agents.append(agent := Agent(self, self.driver(Spec(**{"model": self.main} | spec))))
        return agent

    def run(self, prompt=PROMPT, **spec):
        return self.agent(**spec).run(prompt)

    def run_together(self, *agents_and_turns):
        async def all_at_once():
            await asyncio.gather(*(agent.take(turn) for agent, turn in agents_and_turns))

        self.wait(all_at_once())
        self.audit()

    def wait(self, coroutine):
        """Run it in a context of its own, so that nothing it leaves set can reach another scenario."""
        return self._loop.run(coroutine, context=contextvars.Context())

    def until(self, condition, patience=PATIENCE):
        """Keep the event loop going until `condition()` holds, and say whether it did."""

        async def poll():
            deadline = time.monotonic() + patience
            while not condition() and time.monotonic() < deadline:
                await asyncio.sleep(0.005)

        if not condition():
            self.wait(poll())
        return bool(condition())

    def sent(self, model=None):
        """What the two providers received."""
        requests = self.provider.requests + self.inhouse.requests
        return [request for request in requests if model is None or request.model == model.name]

    def refused_without_the_wire(self, outcome):
        """With the wire gate off, a modify that the seam cannot apply must be a deny."""
        if outcome.error and not self.wire:
            assert "modify_unsupported" in outcome.denial("modelCallRequest").reason_codes
            raise NotCovered("the seam gate cannot apply this, so it denies")

    def audit(self):
        def settled():
            due = len(self.ledger.judged()) - len(self.ledger.doubtful())
            return not self.ledger.unfinished() and len(self._made()) >= due

        if not self.until(settled, patience=0.2):
            gc.collect()  # some frameworks close an abandoned stream only when it is collected
            self.until(settled)
        assert not self.ledger.unfinished(), f"never closed, in {self.guardian.hooks}"
        self.ledger.check(self._made())

    def clear(self):
        """Close the agents, and forget the providers' scripts and requests."""
        while self._agents:
            self.wait(self._agents.pop().driver.aclose())
        self.provider.reset()
        self.inhouse.reset()

    def _made(self):
        servers = (self.provider, self.inhouse)
        local_models = [model for agent in self._agents if (model := agent.driver.spec.local_model)]
        return [
            *(Call(request.model, server.port) for server in servers for request in server.requests),
            *(Call(model.name, None) for model in local_models for _ in model.calls),
        ]


class Agent:
    def __init__(self, stage, driver):
        self.driver = driver
        self.guard = driver.spec.guard
        self._stage = stage

    def run(self, prompt=PROMPT, *, audit=True, **caller):
        turn = Turn(prompt, **caller)
        if self._stage.sync:
            contextvars.Context().run(self._take_sync, turn)
        else:
            self._stage.wait(self._take_or_cancel(turn))
        if audit and self.guard:
            try:
                self._stage.audit()
            except AssertionError as broken:
                raise broken from turn.outcome.error
        return turn.outcome

    def history(self):
        """All the text of each stored message."""
        return [all_text(message) for message in self._stage.wait(self.driver.history())]

    async def take(self, turn):
        try:
            async with self._scope(turn):
                if self._stage.streamed:
                    async with aclosing(self.driver.stream(turn.prompt)) as items:
                        async for seen in items:
                            if not turn.keeps_reading(seen):
                                break
                else:
                    turn.keeps_reading(await self.driver.run(turn.prompt))
        except (Exception, asyncio.CancelledError) as error:
            turn.outcome.error = error
        if turn.afterwards:
            turn.afterwards()

    async def _take_or_cancel(self, turn):
        task = asyncio.create_task(self.take(turn))
        while turn.cancel_when and not task.done():
            if turn.cancel_when():
                task.cancel()
                break
            await asyncio.sleep(0.005)
        await task

    def _take_sync(self, turn):
        try:
            with self._scope(turn):
                if self._stage.streamed:
                    with closing(self.driver.stream_sync(turn.prompt)) as items:
                        for seen in items:
                            if not turn.keeps_reading(seen):
                                break
                else:
                    turn.keeps_reading(self.driver.run_sync(turn.prompt))
        except Exception as error:
            turn.outcome.error = error
        if turn.afterwards:
            turn.afterwards()

    def _scope(self, turn):
        return nullcontext() if turn.scope is None else self.guard.scope(**turn.scope)
