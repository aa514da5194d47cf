"""Think blocks and tool calls that a remote server has left in the text, moved to where they belong."""

from brain.protocol.bodies import Json
from brain.protocol.parsing import AnswerParser, Call, Reasoning


class MarkupParser:
    """Follows the choices of one answer, with the parser that local models get."""

    def __init__(self, request: Json) -> None:
        offered = [] if request.get("tool_choice") == "none" else request.get("tools", [])
        self._tools = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in offered}
        self._parsers: dict[int, AnswerParser] = {}

    @property
    def unfinished(self) -> list[int]:
        """The choices whose text may still be held back."""
        return list(self._parsers)

    def rewrite(self, index: int, message: Json, *, is_last: bool) -> None:
        """Rewrite a whole message, or the next delta of a stream, in place."""
        if text := message.get("content"):
            message["content"] = ""
            if index not in self._parsers:
                self._parsers[index] = AnswerParser(thinking=False, tools=self._tools)
        parts = self._parsers[index].feed(text) if text else []
        if is_last and index in self._parsers:
            parts += self._parsers.pop(index).finish()
        for part in parts:
            if isinstance(part, Call):
                call = {"function": {"name": part.name, "arguments": part.arguments}}
                message["tool_calls"] = [*(message.get("tool_calls") or ()), call]
            else:
                key = "reasoning_content" if isinstance(part, Reasoning) else "content"
                message[key] = (message.get(key) or "") + part.text
