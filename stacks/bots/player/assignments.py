"""A goal or an order, as a list of skill calls and how far it has got."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from stacks.bots.player.aims import Aim, Source

State = Literal["working", "reached", "impossible", "not_understood"]
_KEPT = ("text", "speaker", "private", "done", "state", "why", "by_brain")
_KEPT_OF_AN_AIM = ("tool", "reason", "item", "count", "player", "place", "label", "notes")


@dataclass(eq=False)
class Assignment:
    text: str
    source: Source
    speaker: str = ""  # the player who asked, if one did
    private: bool = False  # it was whispered, so only the speaker and the panel hear of it
    aims: list[Aim] = field(default_factory=list)
    done: int = 0
    state: State = "working"
    why: str = ""  # the latest refusal or failure
    by_brain: bool = False
    thinking: bool = False  # it waits for the brain's plan
    failures: int = 0
    results: list[str] = field(default_factory=list)  # for the brain, when it plans again

    @property
    def reason(self) -> str:
        return "the operator's goal" if self.source == "operator" else f"an order from {self.speaker or 'the panel'}"

    @property
    def listener(self) -> str:
        """Whom to whisper its news to. Empty for all."""
        return self.speaker if self.private else ""

    @property
    def aim(self) -> Aim | None:
        return self.aims[self.done] if self.state == "working" and not self.thinking else None

    @property
    def summary(self) -> str:
        return ", then ".join(aim.call for aim in self.aims)

    def detail(self) -> str:
        """How the words were read and how far the work has got, or else why not."""
        if self.thinking and self.state == "working":
            return f"{self.why} It is asking the brain for a plan.".strip() if self.aims else "It is asking the brain."
        if not self.aims:
            return self.why
        reading = f"{'The brain read it' if self.by_brain else 'Read'} as: {self.summary}."
        if not (aim := self.aim):
            got = self.aims[self.done].progress if self.done < len(self.aims) else ""
            return " ".join(filter(None, [reading, self.why or "Done.", got and f"It got to: {got}."]))
        step = f"Step {self.done + 1} of {len(self.aims)}." if len(self.aims) > 1 else ""
        return " ".join(filter(None, [reading, step, aim.progress and f"So far: {aim.progress}.", self.why]))

    def status(self) -> dict[str, Any]:
        states = ["done"] * self.done + ["now" if self.aim else "failed"] + ["next"] * len(self.aims)
        steps = [
            {"text": aim.call, "state": state, "progress": aim.progress}
            for aim, state in zip(self.aims, states, strict=False)
        ]
        return {"source": self.source, "text": self.text, "state": self.state, "detail": self.detail(), "steps": steps}

    def stored(self) -> dict[str, Any]:
        aims = [{key: value for key, value in asdict(aim).items() if key in _KEPT_OF_AN_AIM} for aim in self.aims]
        return {key: vars(self)[key] for key in _KEPT} | {"aims": aims}

    @classmethod
    def restore(cls, source: Source, stored: dict[str, Any]) -> "Assignment":
        assignment = cls(source=source, **stored)
        assignment.aims = [Aim(source=source, **aim) for aim in stored["aims"]]
        return assignment
