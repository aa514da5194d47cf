"""Shapes sampled tokens into OpenAI's chat completion. A whole answer is the sum of its stream, so the two agree."""

import codecs

from brain.local.sampling import Sample
from brain.protocol.answers import Answer, as_completion
from brain.protocol.bodies import Json


class Writer:
    def __init__(self, answer: Answer, choices: int) -> None:
        self.answer, self.tokens = answer, 0
        # A token may end inside a character.
        self._decoders = [codecs.getincrementaldecoder("utf-8")("replace") for _ in range(choices)]
        self.opening = answer.chunk({"choices": [{"index": index} for index in range(choices)]})

    def add(self, index: int, event: Sample | str) -> list[Json]:
        """The chunks that a token, or the reason why a choice has ended, completes."""
        if isinstance(event, str):
            return [self.answer.chunk({"choices": [{"index": index, "finish_reason": event}]})]
        self.tokens += 1
        choice: Json = {"index": index, "delta": {"content": self._decoders[index].decode(event.piece)}}
        if event.logprobs:
            choice["logprobs"] = {"content": [event.logprobs], "refusal": None}
        chunk = self.answer.chunk({"choices": [choice]})
        chunks = [chunk] if choice.get("logprobs") or any(choice["delta"].values()) else []
        return chunks + self.add(index, "stop") if self.answer.needs_no_more(index) else chunks

    def whole(self) -> Json:
        choices = []
        for index, turn in self.answer.turns.items():
            calls = {"content": turn.content or None, "tool_calls": [*turn.calls.values()]} if turn.calls else {}
            logprobs = {"content": turn.logprobs, "refusal": None} if turn.logprobs else None
            delta = {"content": "", **turn.message, **calls}
            choices.append({"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": turn.finish_reason})
        return as_completion({**self.opening, "choices": choices})
