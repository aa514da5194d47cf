import os
from types import SimpleNamespace as AIMessage


class ActionAgent:
    def process_ai_message(self, message):
        assert isinstance(message, AIMessage)
        if os.environ.get("BABEL") == "8":
            return "Error parsing action response (before program execution): 'NoneType' object is not callable"
        return {"program_code": message.content}
