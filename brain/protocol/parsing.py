"""Splits a model's text into reasoning, content and tool calls. The result never depends on how the text arrives."""

import re
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

from brain.protocol.calls import Call, Tools, json_call
from brain.protocol.families import GENERIC, Family
from brain.protocol.reader import Reader, Waiting, certain_length

_MESSAGE_ENDS = ("<|end|>", "<|call|>", "<|return|>", "<|start|>")
_RECIPIENT = re.compile(r"to=functions\.([\w.:-]+)")


@dataclass(frozen=True)
class Reasoning:
    text: str


@dataclass(frozen=True)
class Content:
    text: str


Part = Reasoning | Content | Call
_Parts = Generator[Part | None, None, None]  # None means that more text is needed


class StopFilter:
    """Passes text on up to the first stop sequence to be completed."""

    def __init__(self, stops: Iterable[str]) -> None:
        self._stops = [stop for stop in stops if stop]
        self._held = ""
        self.stopped = False

    def feed(self, text: str) -> str:
        if self.stopped:
            return ""
        text = self._held + text
        found = [(start + len(stop), start) for stop in self._stops if (start := text.find(stop)) >= 0]
        self.stopped = bool(found)
        end = min(found)[1] if found else certain_length(text, self._stops)
        self._held = "" if found else text[end:]
        return text[:end]

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held


class AnswerParser:
    def __init__(self, *, thinking: bool, tools: Tools, family: Family = GENERIC) -> None:
        """`thinking`: the prompt has opened a think block. A call of anything but the `tools` stays text."""
        self._tools, self._family = tools, family
        self._reader = Reader()
        self._parts = self._parse_channels() if family.read is None else self._parse(thinking)

    def feed(self, text: str) -> list[Part]:
        self._reader.add(text)
        return list(iter(lambda: next(self._parts, None), None))

    def finish(self) -> list[Part]:
        self._reader.ended = True
        return self.feed("")

    def _parse(self, thinking: bool) -> _Parts:
        reader, family = self._reader, self._family
        opening, closing = family.think
        yield from reader.skip_space()
        if (yield from reader.skip(opening)) or thinking:
            yield from reader.skip_space()
            yield from self._pass_until([closing], Reasoning)
            yield from reader.skip_space()
            yield from reader.skip(closing)
            yield from reader.skip_space()
        else:
            reader.rewind()
        openers = family.openers if self._tools else ()
        while not (yield from reader.at_end()):
            if openers:
                yield from self._pass_until(openers, Content)
            if self._tools and (calls := (yield from self._read_calls())) is not None:
                yield from calls
            elif not openers:
                yield from self._pass_until([], Content)
            elif not (yield from reader.at_end()):  # that marker opened no call after all, but a later one may
                yield from reader.skip_space()
                reader.take(1)
                yield Content(reader.since_mark())

    def _read_calls(self) -> Waiting[list[Call] | None]:
        """None, with nothing consumed, unless a call comes next."""
        reader, family = self._reader, self._family
        assert family.read
        reader.mark()
        yield from reader.skip_space()
        for opener in family.openers or [""]:
            if (yield from reader.at(opener)):
                try:
                    calls = yield from family.read(reader, self._tools)
                except (ValueError, RecursionError):
                    break
                if not all(call.name in self._tools for call in calls):
                    break
                yield from reader.skip_space()
                return calls
        reader.rewind()
        return None

    def _pass_until(self, markers: Sequence[str], kind: type[Reasoning | Content]) -> _Parts:
        """Space before a marker is left unread, as it belongs to the marker."""
        reader = self._reader
        reader.mark()
        while text := (yield from reader.some(markers)):
            if not (markers and text.isspace()):
                whole = reader.since_mark()
                said = whole.rstrip() if markers else whole
                yield kind(said)
                reader.mark(whole[len(said) :])
        if not (yield from reader.at_end()):
            reader.rewind()
        elif space := reader.since_mark():
            yield kind(space)

    def _parse_channels(self) -> _Parts:
        """gpt-oss writes messages, and the header of each says whether it is reasoning, a call or the answer."""
        reader = self._reader
        while not (yield from reader.at_end()):
            header = yield from reader.until("<|message|>")
            if not (yield from reader.skip("<|message|>")):
                if not any(sign in header for sign in ("<|", "to=")):  # it wrote plain text after all
                    yield Content(header)
            elif (recipient := _RECIPIENT.search(header)) and recipient[1] in self._tools:
                arguments = yield from reader.until(*_MESSAGE_ENDS)
                try:
                    yield json_call(recipient[1], arguments)
                except (ValueError, RecursionError):
                    yield Content(arguments)
            else:
                while text := (yield from reader.some(_MESSAGE_ENDS)):
                    yield Reasoning(text) if "<|channel|>analysis" in header else Content(text)
