"""Asks the brain in the background, and seldom, so that the bot plays on whatever the brain does."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from common.backoff import Backoff
from stacks.bots.player import aim_question, plan_question
from stacks.bots.player.brain_client import Answer, BrainClient, BrainUnavailable, NoBrain, record
from stacks.bots.player.live_settings import LiveSettings
from stacks.bots.player.memory import Memory

RECALLED = 5
EMBEDDED_AT_ONCE = 16
RETRY = Backoff(initial=2, maximum=60)
LONGEST_DISTRUST = 16

_CHAT_SYSTEM = "You are a friendly Minecraft bot. Answer the player in one short sentence, as JSON with the key `say`."
_CHAT_SCHEMA = record(say={"type": "string", "maxLength": 160})


class Adviser:
    """Answers arrive through `deliver`, as `advice`, `plan` and `reply` messages."""

    def __init__(
        self, client: BrainClient, memory: Memory, settings: LiveSettings, deliver: Callable[[dict[str, Any]], None]
    ) -> None:
        self._client = client
        self._memory = memory
        self._deliver = deliver
        self.live_settings = settings
        self.is_local = False  # whether one of the panel's own models gave the latest plan or advice
        self._asking: dict[str, threading.Thread] = {}
        self._next_question = 0.0
        self._outages = 0
        self._distrust = 1
        self._embedder: str | None = None
        self._rehearsal = threading.Thread(target=self._rehearse, daemon=True)

    def is_due(self) -> bool:
        return not self._is_asking("advice") and time.monotonic() >= self._next_question

    def hurry(self) -> None:
        self._next_question, self._distrust = 0, 1

    def judge(self, *, fruitful: bool, seconds: float = 0) -> None:
        """After a choice, the bot's own curriculum gets as long as that took, and longer after each useless one."""
        self._distrust = 1 if fruitful else min(2 * self._distrust, LONGEST_DISTRUST)
        self._next_question = time.monotonic() + max(seconds, self.live_settings.think_every * self._distrust)

    def ask_for_aim(self, question: aim_question.Question) -> None:
        self._next_question = time.monotonic() + self.live_settings.think_every
        self._in_background("advice", lambda: self._choose(question))

    def ask_for_reply(self, prompt: str, fallback: str, listener: str) -> None:
        if self._is_asking("reply"):
            self._deliver({"reply": fallback, "to": listener})
        else:
            self._in_background("reply", lambda: self._converse(prompt, fallback) | {"to": listener})

    def ask_for_plan(self, prompt: str) -> None:
        def work() -> dict[str, Any]:
            try:
                return {"plan": True, "answer": self._plan(prompt)}
            except BrainUnavailable as error:
                return {"no_plan": str(error)}

        self._in_background("plan", work)

    def _plan(self, prompt: str) -> Answer:
        model, system, schema = self.live_settings.model, plan_question.SYSTEM, plan_question.SCHEMA
        answer = self._client.ask(model, system, prompt, schema, plan_question.EXCHANGES, temperature=0)
        self.is_local = answer.is_local
        return answer

    def _rehearse(self) -> None:
        """A model on a CPU takes long to read the skills and examples. It keeps them, so no order waits for that."""
        with contextlib.suppress(BrainUnavailable):
            self._plan("Request: wait")

    def _is_asking(self, what: str) -> bool:
        return what in self._asking and self._asking[what].is_alive()

    def _in_background(self, what: str, work: Callable[[], dict[str, Any]]) -> None:
        self._asking[what] = threading.Thread(target=lambda: self._deliver(work()), daemon=True)
        self._asking[what].start()

    def _choose(self, question: aim_question.Question) -> dict[str, Any]:
        prompt = question.prompt(self._recall(question.topic))
        try:
            answer = self._client.ask(self.live_settings.model, aim_question.SYSTEM, prompt, question.schema())
        except BrainUnavailable as error:
            self._next_question = time.monotonic() + RETRY.delay(self._outages, 0)
            self._outages += 1
            return {"no_advice": "" if isinstance(error, NoBrain) else str(error)}
        self._outages, self.is_local = 0, answer.is_local
        if self.is_local and not self._rehearsal.ident:
            self._rehearsal.start()
        return {"advice": question, "answer": answer}

    def _converse(self, prompt: str, fallback: str) -> dict[str, Any]:
        try:
            answer = self._client.ask(self.live_settings.model, _CHAT_SYSTEM, prompt, _CHAT_SCHEMA, purpose="chat")
        except BrainUnavailable:
            return {"reply": fallback}
        text = answer.content.get("say") if isinstance(answer.content, dict) else None
        return {"reply": text if isinstance(text, str) and text.strip() else fallback, "answer": answer}

    def _recall(self, topic: str) -> list[str]:
        """The outcomes nearest in meaning to `topic`, or the latest ones where nothing embeds."""
        outcomes = self._memory.outcomes[::-1]
        if not outcomes:
            return []
        stale = [old for old in outcomes if old.model is None or self._embedder not in (None, old.model)]
        stale = stale[:EMBEDDED_AT_ONCE]
        try:
            model, vectors = self._client.embed(
                self.live_settings.embedding_model, [topic, *(old.text for old in stale)]
            )
        except BrainUnavailable:
            return [outcome.text for outcome in outcomes[:RECALLED]]
        self._embedder = model
        for outcome, vector in zip(stale, vectors[1:], strict=True):
            outcome.embed(model, vector)
        outcomes.sort(key=lambda outcome: outcome.likeness(model, vectors[0]), reverse=True)
        return [outcome.text for outcome in outcomes[:RECALLED]]
