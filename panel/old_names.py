"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "panel.deck:Deck.edit": "panel.retired.deck:edit",
    "panel.tabs.bots_map": "panel.retired.bots_map",
    "panel.tabs.history": "panel.tabs.plots",
    "panel.tabs.history:MAX_SPANS": "panel.retired.history:MAX_SPANS",
    "panel.tabs.history:Span": "panel.retired.history:Span",
    "panel.tabs.history:timeline": "panel.retired.history:timeline",
}
