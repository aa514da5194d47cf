"""The model names of the app that Craftdeck replaces, which its clients and checkpoints still send.

They are not served by default, because an answer must not claim to come from a model that did not write it.
"""

MAIN_NAMES = (
    *("qwen3-coder-30b-a3b-instruct", "Qwen3-Coder-30B-A3B-Instruct", "voyager-qwen3-coder"),
    *("granite-4.0-h-tiny", "Granite-4.0-H-Tiny", "voyager-granite-4-h-tiny"),
    *("qwen2.5-coder-7b-instruct", "Qwen2.5-Coder-7B-Instruct", "voyager-qwen2.5-coder-7b"),
    *("qwen2.5-coder-3b-instruct", "Qwen2.5-Coder-3B-Instruct", "voyager-qwen2.5-coder-3b"),
    *("qwen3-4b-instruct-2507", "voyager-qwen3-4b"),
)
AUX_NAMES = ("granite-4.0-h-tiny-aux", "voyager-aux-granite-tiny")


def alias_advice(name: str, *, has_aux: bool) -> str:
    """How to get one of these names answered. Empty for any other name."""
    if name not in MAIN_NAMES + AUX_NAMES:
        return ""
    if name in MAIN_NAMES:
        fix = "To have the model main answer to it, add it to MODEL_ALIAS"
    elif has_aux:
        fix = "To have the model aux answer to it, add it to AUX_MODEL_ALIAS"
    else:
        fix = "Add it to AUX_MODEL_ALIAS on the panel that runs the model aux, or to MODEL_ALIAS here"
    return f"{fix}; docs/moving-in.md has ready lines for all of the old app's names."
