"""Where the names of earlier releases are now. `common.old_names` explains the rows."""

MOVED: dict[str, str] = {
    "brain.local.engine:Job": "brain.local.engine:Generation",
    **{
        f"brain.local.request:{name}": f"brain.protocol.request:{name}"
        for names in ("CalledFunction ToolCall Message Function Tool", "NamedSchema ResponseFormat StreamOptions")
        for name in names.split()
    },
    "brain.local.parsing": "brain.protocol.parsing",
    "brain.local.parsing:parameter_types": "brain.protocol.calls:parameter_types",
    "brain.local.parsing:resolve": "brain.protocol.calls:resolve",
    "brain.local.parsing:THINK_OPEN": "brain.retired.grammar:THINK_OPEN",
    "brain.local.parsing:THINK_CLOSE": "brain.retired.grammar:THINK_CLOSE",
    "brain.local.gbnf": "brain.retired.gbnf",
    "brain.local.grammar": "brain.retired.grammar",
    "brain.local.llama:Grammar": "brain.retired.local:Grammar",
    "brain.local.prompts:Prompter.xml_calls": "brain.retired.local:xml_calls",
    **{
        f"brain.protocol.chat:{name}": f"brain.protocol.request:{name}"
        for name in ("MAX_MESSAGES", "MAX_TOOLS", "MAX_IMAGES", "Penalty", "TokenLimit")
    },
    "brain.protocol.leaks:LeakMender": "brain.protocol.markup:MarkupParser",
    "brain.protocol.markup:MarkupParser.mend": "brain.protocol.markup:MarkupParser.rewrite",
    "brain.protocol.answers:ChunkTidier": "brain.retired.routing:ChunkTidier",
    "brain.protocol.answers:tidy_completion": "brain.retired.routing:tidy_completion",
    "brain.routing.breaker:Breaker.trying": "brain.retired.routing:trying",
    "brain.routing.dispatch:Job": "brain.routing.dispatch:RoutedRequest",
    "brain.routing.dispatch:PATIENCE_ALONE": "brain.routing.dispatch:TIMEOUT_ALONE",
    "brain.routing.dispatch:PATIENCE_WITH_FALLBACK": "brain.routing.dispatch:TIMEOUT_WITH_FALLBACK",
    "brain.routing.queue:FairQueue.slot": "brain.retired.routing:slot",
    "brain.routing.route:Route.patience": "brain.routing.route:Route.timeout",
    "brain.routing.upstream:Exchange": "brain.retired.routing:Exchange",
}
