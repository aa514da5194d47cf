"""The `functions` of openai 0.27's time, served as tools so that every route understands them."""

from brain.protocol.bodies import Json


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
            call_id = f"call_{position}"
            call = {"id": call_id, "type": "function", "function": message["function_call"]}
            message = {"role": message["role"], "content": message.get("content", ""), "tool_calls": [call]}
        elif message["role"] == "function":
            message = {"role": "tool", "tool_call_id": call_id, "content": message.get("content", "")}
        modern["messages"].append(message)
    return modern


def tools_to_function(answer: Json) -> Json:
    """Rewrite a completion or a chunk in place. The old form holds one call, so only the first is kept."""
    for choice in answer["choices"]:
        message = choice.get("message") or choice.get("delta") or {}
        for position, call in enumerate(message.pop("tool_calls", None) or ()):
            if call.get("index", position) == 0:
                message["function_call"] = call.get("function", {})
        if choice.get("finish_reason") == "tool_calls":
            choice["finish_reason"] = "function_call"
    return answer
