"""How tabs refresh and react.

Nothing here uses Gradio's queue or gr.State. Each of those holds a connection open for as long as it is in use,
and a browser has only six for all its tabs.
"""

import copy
import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gradio as gr
from gradio.components import Component

from common.units import MB
from panel.callers import Caller, NotAllowed, Role, open_to
from panel.deck import Deck
from panel.gradio_internals import current_caller, event_data, source_of
from panel.tabs.navigation import Route, opener, run_while_shown
from panel.tabs.render import set_reader_zone
from panel.tabs.toasts import Toasts

Listeners = Callable[..., Any] | Sequence["Listeners"]
Tabs = Mapping[str, "Callable[[Deck, Page], None] | Tabs"]  # by title: what builds a tab, or a group of tabs

REFRESH_SECONDS = 1
# At each step of every event, Gradio's script searches the page for all that has ever been a target of progress.
QUIET: dict[str, Any] = {"queue": False, "show_progress": "hidden", "show_progress_on": [], "api_visibility": "private"}

# A button with data-action reports its data- attributes, and the fields of its form. With data-confirm it asks first.
# One with data-copy copies the text of the element with that id.
_REPORT_CLICKS = """
element.addEventListener('click', (event) => {
  const button = event.target.closest('button[data-action], button[data-copy]');
  if (!button) return;
  event.preventDefault();
  if (button.dataset.copy) {
    getSelection().selectAllChildren(document.getElementById(button.dataset.copy));
    // navigator.clipboard is missing without TLS, and in a frame.
    return button.toggleAttribute('data-copied', document.execCommand('copy'));
  }
  if (event.detail > 1) return;  // the second half of a double click
  if (button.form && !button.formNoValidate && !button.form.reportValidity()) return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  trigger('click', [...(button.form ? new FormData(button.form) : []), ...Object.entries(button.dataset)]);
});
// Gradio updates a board in place, which leaves what was typed. A form with a new data-version is cleared of that.
new MutationObserver((changes) => changes.forEach((change) => change.target.reset?.()))
  .observe(element, {subtree: true, attributeFilter: ['data-version']});
"""
_DISMISS = """
element.addEventListener('click', (event) => event.target.closest('button')?.parentElement.setAttribute('hidden', ''));
// Gradio keeps the element for the next message, which must get its own time on the screen.
new MutationObserver(() => element.getAnimations({subtree: true}).forEach((fading) => (fading.currentTime = 0)))
  .observe(element, {subtree: true, attributeFilter: ['data-moment']});
"""
_REPORT_LINKS = "addEventListener('hashchange', () => trigger('submit'));"  # such a link loads nothing


@dataclass(frozen=True)
class _View:
    read: Callable[..., Any]
    outputs: Sequence[Component]
    inputs: Sequence[Component]
    role: Role


@dataclass
class _Region:
    """A tab, or what stands above the tabs. One request refreshes all of it."""

    timer: gr.Timer
    zone: Component
    shown: Component  # holds a digest of each output, as this browser has it
    tab: gr.Tab | None
    openings: list[Any]  # the events that may bring it into view
    views: list[_View] = field(default_factory=list)
    refresh_after: list[Any] = field(default_factory=list)  # events and listeners that refresh it at once
    refresh_with: list[Any] = field(default_factory=list)  # and those whose own answer does, to save a round trip

    def refresh(self, old_digests: str | None, zone_name: str | None, *arguments: Any) -> list[Any]:
        set_reader_zone(zone_name)
        given, role = iter(arguments), current_caller().role
        values: list[Any] = []
        for view in self.views:
            typed = [next(given) for _ in view.inputs]
            values += _one_for_each(view.outputs, view.read(*typed) if role >= view.role else gr.skip())
        digests = [hashlib.blake2s(repr(value).encode(), digest_size=8).hexdigest() for value in values]
        old = dict(enumerate((old_digests or "").split()))
        changes = [gr.skip() if old.get(index) == digests[index] else value for index, value in enumerate(values)]
        return [" ".join(digests), *changes]

    def connect(self, toast: Component) -> None:
        inputs = [self.shown, self.zone, *(component for view in self.views for component in view.inputs)]
        outputs = [self.shown, *(component for view in self.views for component in view.outputs)]

        @open_to(Role.VIEWER)  # each view has a role of its own
        def refresh(*arguments: Any) -> Any:
            return self.refresh(*arguments)

        for listener in self.refresh_with:
            listener(inputs=inputs, outputs=[toast, *outputs], preprocess=False)
        if self.views:
            # A timer tick that finds a refresh under way is dropped, but one that an action asked for must follow it.
            self.timer.tick(refresh, inputs, outputs, preprocess=False, **QUIET)
            for listener in self.refresh_after:
                listener(refresh, inputs, outputs, preprocess=False, trigger_mode="always_last", **QUIET)


class Page:
    def __init__(self, blocks: gr.Blocks) -> None:
        self._blocks = blocks
        self._bars: list[gr.Tabs] = []
        self._routes: dict[str, Route] = {}  # by title
        self._links: list[Callable[..., Any]] = []  # events that give the title of a tab to open
        self._roles: dict[Any, Role] = {}  # the least role that has a use for each component
        self._toasts, self._toast = Toasts(), self.board(script=_DISMISS + _REPORT_LINKS, elem_classes="deck-toast")
        self._hidden = gr.Column(visible=False)
        self._zone = self._hidden_text()
        self._regions: list[_Region] = []
        self._add_region([])
        self.in_browser_on_load("() => Intl.DateTimeFormat().resolvedOptions().timeZone", self._zone)
        self.on(self._toast.click, self._toasts.go_ahead, role=Role.OPERATOR, with_click=True)

    @property
    def caller(self) -> Caller:
        """Who caused the event that is being handled. Pass this to actions."""
        return current_caller()

    def add_tabs(self, deck: Deck, tabs: Tabs, group: Route = ()) -> None:
        with gr.Tabs(elem_classes="deck-inner-tabs" if group else "deck-tabs") as bar:
            self._bars.append(bar)
            for title, content in tabs.items():
                with gr.Tab(title, id=title, elem_id=f"tab-{len(self._routes)}") as tab:
                    self._routes[title] = route = (*group, tab)
                    if callable(content):
                        self._add_region([step.select for step in route], tab)
                        content(deck, self)
                    else:
                        self.add_tabs(deck, content, route)

    def live(
        self,
        read: Callable[..., Any],
        outputs: Sequence[Component],
        inputs: Sequence[Component] = (),
        *,
        role: Role = Role.OWNER,
    ) -> None:
        """Show `read(*inputs)` to `role` and above, each second while the tab is open, and after its actions.

        `read` must be quick. It returns a value or `gr.update` for each output (a tuple if there are several), and
        only those that differ from what this browser shows are sent, so scrolling and typing survive.
        """
        self._note_use([*outputs, *inputs], role)
        self._region.views.append(_View(read, outputs, inputs, role))

    def in_browser_on_load(self, script: str, field: Component, *, opens: str | None = None) -> None:
        """When the page loads or its `#` changes, give `field` what a JavaScript function makes of its value.

        If that is not empty, the tab `opens` is opened.
        """
        loaded = gr.on([self._blocks.load, self._toast.submit], None, [field], [field], js=script, **QUIET)
        if opens:
            self._links.append(partial(loaded.then, None, field, js=f"value => value ? {opens!r} : ''"))

    def follow_links_of(self, board: gr.HTML) -> None:
        """A `button[data-action][data-tab]` of this board opens the tab of that title."""

        @open_to(Role.VIEWER)
        def title_of(event: gr.EventData) -> str:
            return event_data(event).get("tab", "")

        self._links.append(partial(board.click, title_of))

    def refresh_on(self, *listeners: Listeners) -> None:
        """Refresh the tab at once on such events as `dropdown.input`."""
        self._region.refresh_after += _flat(listeners)

    def on(
        self,
        listeners: Listeners,
        act: Callable[..., Any],
        inputs: Sequence[Component] = (),
        outputs: Sequence[Any] = (),
        *,
        role: Role = Role.OWNER,
        progress: bool = False,
        with_click: bool = False,
    ) -> None:
        """Run `act(*inputs)` on events such as `button.click`. It hands long work off, and returns promptly.

        A refusal is shown to the operator as text. So is a text that it returns when it has no outputs.
        `with_click` gives it first what a click on a board reports.
        """
        triggers = _flat(listeners)
        sources = [source_of(trigger) for trigger in triggers]
        self._note_use([*(block for block, _ in sources), *inputs, *outputs], role)
        is_asked_for = any(name in ("click", "submit", "upload") for _, name in sources)

        region, refreshes = self._region, not inputs and not outputs

        @open_to(Role.VIEWER)  # and it checks `role` itself, so that a refusal is a toast
        def handler(event: gr.EventData, *values: Any) -> Any:
            began, results = time.monotonic(), [gr.skip() for _ in outputs]
            try:
                self.caller.require(role)
                result = act(*([event_data(event)] if with_click else []), *values[: len(inputs)])
            except Exception as error:
                is_silent = isinstance(error, NotAllowed) and not is_asked_for  # as when a tab is merely opened
                toast = gr.skip() if is_silent else self._toasts.of(error)
            else:
                toast = self._toasts.of(result) if isinstance(result, str) and not outputs else ""
                results = _one_for_each(outputs, result)
            if refreshes and self.caller.role < role:
                results = [gr.skip() for _ in range(1 + sum(len(view.outputs) for view in region.views))]
            elif refreshes:
                is_quick = time.monotonic() - began < REFRESH_SECONDS / 10  # else a tick may have changed what is shown
                results = region.refresh(values[0] if is_quick else None, *values[1:])
            return [toast, *results] if results else toast

        options = {**QUIET, "show_progress": "full", "show_progress_on": list(outputs)} if progress else QUIET
        listen = partial(gr.on, triggers, handler, **options, trigger_mode="multiple" if with_click else None)
        if refreshes:
            region.refresh_with.append(listen)
        else:
            self.refresh_on(listen(list(inputs), [self._toast, *outputs]).then)

    def board(
        self,
        act: Callable[[Mapping[str, str]], object] | None = None,
        *,
        role: Role = Role.OWNER,
        script: str = "",
        **options: Any,
    ) -> gr.HTML:
        """HTML for `live` to fill. `act` gets what a clicked `button[data-action]` reports.

        For a click that has inputs or outputs, give no `act`, and use `on(board.click, ..., with_click=True)`.
        """
        classes = ["deck-board", *options.pop("elem_classes", "").split()]
        board = gr.HTML(js_on_load=_REPORT_CLICKS + script, apply_default_css=False, elem_classes=classes, **options)
        if act:
            self.on(board.click, act, role=role, with_click=True)
        return board

    def chooser(
        self, label: str, choices: Callable[[], Sequence[str]], *, role: Role = Role.OWNER, **options: Any
    ) -> gr.Dropdown:
        """A dropdown whose choices stay current. Its value may name something that has just been removed."""
        names = list(choices())
        dropdown = gr.Dropdown(
            names, value=next(iter(names), None), label=label, interactive=True, allow_custom_value=True, **options
        )

        def read(chosen: str | None) -> Any:
            update = gr.update(choices=(names := list(choices())))
            return update if chosen in names else update | {"value": next(iter(names), None)}

        self.live(read, [dropdown], [dropdown], role=role)
        self.refresh_on(dropdown.input)
        return dropdown

    def uploader(self, label: str, max_bytes: int, **options: Any) -> gr.UploadButton:
        """A button that refuses a larger file before it is sent. Its action must check the size too."""
        return gr.UploadButton(label, elem_classes=f"max-mb-{math.ceil(max_bytes / MB)}", **options)

    @property
    def opened(self) -> Listeners:
        """The events of this tab, or its group, being selected."""
        return self._region.openings

    def _add_region(self, openings: list[Any], tab: gr.Tab | None = None) -> None:
        """What is built from now on belongs to it."""
        is_shown = len(self._regions) < 2  # at first: the header, and one tab
        timer = gr.Timer(REFRESH_SECONDS, active=is_shown)
        self._region = _Region(timer, self._zone, self._hidden_text(), tab, openings)
        self._regions.append(self._region)
        self.refresh_on(openings, [self._blocks.load] * is_shown)

    def _hidden_text(self) -> gr.Textbox:
        """A text that the browser keeps. Gradio's script searches the page from the top for it, so it stands there."""
        with self._hidden:
            return gr.Textbox(visible=False)

    def _note_use(self, blocks: Sequence[Any], role: Role) -> None:
        for block in blocks:
            self._roles[block] = min(role, self._roles.get(block, role))

    def _hide_unusable(self, block: Any) -> Role | None:
        """Gives a class to what some role cannot use, and to rows and sections that hold nothing else."""
        inner = [role for child in getattr(block, "children", ()) if (role := self._hide_unusable(child)) is not None]
        role = min(inner) if inner else self._roles.get(block)
        if role and role > Role.VIEWER and block is not self._blocks:
            classes = block.elem_classes or []
            block.elem_classes = [*([classes] if isinstance(classes, str) else classes), f"for-{role}"]
        self._roles[block] = role or Role.VISITOR
        return role

    def finish(self) -> None:
        self._hide_unusable(self._blocks)
        tabs = [route[-1] for route in self._routes.values()]
        closed = [
            f"body:has(.role-{role}) #{tab.elem_id}-button"
            for tab in tabs
            for role in (Role.VIEWER, Role.OPERATOR)
            if role < self._roles[tab]
        ]
        gr.HTML(f"<style>{', '.join(closed)} {{ display: none; }}</style>", padding=False)
        for region in self._regions:
            region.connect(self._toast)
        timers = {region.tab: region.timer for region in self._regions if region.tab}
        gr.on([tab.select for tab in tabs], None, None, list(timers.values()), js=run_while_shown([*timers]), **QUIET)
        title = self._hidden_text()
        for link in self._links:
            link(outputs=title, **QUIET).then(None, title, self._bars, js=opener(self._routes, self._bars), **QUIET)


def _flat(listeners: Listeners) -> list[Callable[..., Any]]:
    return [one for inner in listeners for one in _flat(inner)] if isinstance(listeners, Sequence) else [listeners]


def _one_for_each(outputs: Sequence[Component], result: Any) -> list[Any]:
    return list(result) if len(outputs) > 1 and result != gr.skip() else [copy.copy(result) for _ in outputs]
