"""What the page says of an action: that it is done, why it is not, or its question."""

import logging
import secrets
import time
from collections.abc import Mapping

from common.errors import Question, Refused
from panel.gradio_internals import current_caller
from panel.refusals import REFUSALS
from panel.settings.words import for_the_page
from panel.tabs.render import render

_logger = logging.getLogger(__name__)


class Toasts:
    """Gradio's own, gr.Error and gr.Info, reach the browser only through its queue."""

    def __init__(self) -> None:
        self._questions: dict[str, tuple[str, Question]] = {}  # each person's last, with its id

    def of(self, outcome: str | Exception) -> str:
        """A text is what an action says when it is done."""
        text = outcome
        if isinstance(outcome, REFUSALS):
            text = for_the_page(str(outcome))
        elif isinstance(outcome, Exception):
            _logger.error("An action on the page failed.", exc_info=outcome)
            text = f"Craftdeck itself is at fault ({type(outcome).__name__}). The host's log has the details."
        if isinstance(outcome, Question):
            self._questions[current_caller().name] = (number := secrets.token_hex(8)), outcome
            return render("question.html", text=text, id=number)
        return render("toast.html", text=text, done=isinstance(outcome, str), moment=time.time())

    def go_ahead(self, click: Mapping[str, str]) -> str:
        number, question = self._questions.pop(current_caller().name, (None, None))
        if not question or not question.go_ahead or number != click.get("id"):
            raise Refused("That question has been answered, or another has followed it.")
        return result if isinstance(result := question.go_ahead(), str) else "Done."
