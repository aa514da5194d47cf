"""The `functions` of openai 0.27's time, served as tools so that every route understands them."""

from brain.protocol.bodies import Json
from brain.protocol.turn import attached_to_call

_DETAILS = "function_call_details"  # of a message: its call's id, and what the provider attached to that call


def functions_to_tools(request: Json) -> Json:
    modern = {key: value for key, value in request.items() if key not in ("functions", "function_call")}
    if request.get("functions"):
        choice = request.get("function_call", "auto")
        modern["tools"] = [{"type": "function", "function": function} for function in request["functions"]]
        modern["tool_choice"] = choice if isinstance(choice, str) else {"type": "function", "function": choice}
        modern["parallel_tool_calls"] = False
    modern["messages"] = []
    call_id = "call_0"
    for position, message in enumerate(request["messages"]):
        if "function_call" in message:
            message = dict(message)
            details = message.pop(_DETAILS, None)
            call = {"id": f"call_{position}", **(details if isinstance(details, dict) else {})}
            call_id = call["id"] = str(call["id"])
            message["tool_calls"] = [{**call, "type": "function", "function": message.pop("function_call")}]
        elif message["role"] == "function":
            message = {"role": "tool", "tool_call_id": call_id, "content": message.get("content", "")}
        modern["messages"].append(message)
    return modern


def tools_to_function(chunk: Json) -> None:
    """Rewrites it in place. It holds one call at most, since `functions_to_tools` asks for that."""
    for choice in chunk["choices"]:
        for call in choice["delta"].pop("tool_calls", ()):
            choice["delta"]["function_call"] = call["function"]
            if details := attached_to_call(call) | ({"id": call["id"]} if "id" in call else {}):
                choice["delta"][_DETAILS] = details
        if choice["finish_reason"] == "tool_calls":
            choice["finish_reason"] = "function_call"
