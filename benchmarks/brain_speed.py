"""The part `speed` of `benchmarks.brain`: the same rounds on each server in turn."""

import contextlib
import re
import statistics
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from benchmarks.agent_load import FULL, SHORT, decide_round, play_round
from benchmarks.brain_servers import kill_worker, llama_behind_a_lock, llama_server, local_brain
from tests.support.models import chat_model, large_chat_model
from tests.support.panel import NO_GAME

OURS, LOCK = "Craftdeck", "one Llama behind a lock"
MODELS = {"1.7b": large_chat_model, "1.7b-iq4": partial(large_chat_model, "IQ4_NL"), "135m": chat_model}
ROUNDS = {  # its title, and the least ratio to llama-server that is aimed at
    "cold": ("Cold round, 1 bot", 1.0),
    "one": ("Warm round, 1 bot", 1.15),
    "four": ("Warm round, 4 bots", 1.3),
    "decisions": ("JSON decisions", 2.0),
    "restart": ("First round after a restart", None),
}
_SLOT_FOR_EACH_ROLE = "-np 5 -c 15360 -sps 0.6 -fa off -ctk q8_0 --cache-ram 0"
LLAMA_SERVER_SETTINGS = [f"{_SLOT_FOR_EACH_ROLE} --load-mode none", f"{_SLOT_FOR_EACH_ROLE} --no-repack"]


def report(measure, value, unit, *, least=None, most=None, runs=()):
    met, goal = (value >= least, f"at least {least:g}") if most is None else (value <= most, f"at most {most:.4g}")
    each = f" (runs: {', '.join(f'{run:.1f}' for run in runs)})" if runs else ""
    print(f"{'met   ' if met else 'MISSED'} {measure}: {value:.2f} {unit}{each}; goal {goal}", flush=True)


def speed(options, folder):
    """Each run starts every server with nothing cached, in the reverse order of the last, with new observations."""
    model, results, peaks = MODELS[options.model](), defaultdict(list), defaultdict(list)
    rounds = [name for name in ROUNDS if name == "cold" or name in (options.round or ROUNDS)]
    size = SHORT if options.short else FULL
    peers = {f"llama-server {settings}": settings for settings in options.settings or LLAMA_SERVER_SETTINGS}

    def play(server, url, run, name):
        number = len(ROUNDS) * run + list(ROUNDS).index(name)
        if name == "decisions":
            result = decide_round(url, number, size.decisions)
        else:
            calls = {"one": size.calls_alone, "restart": size.calls_alone, "four": size.calls_together}.get(name)
            result = play_round(url, number, 4 if name == "four" else 1, size.prompt_share, calls)
        results[server, name].append(result)
        tokens = f"{result.prompt_tokens} tokens in, {result.completion_tokens} out"
        print(f"       {server}: {ROUNDS[name][0]}: {result.seconds:.2f} s, {tokens}", flush=True)

    for run in range(options.runs):
        for server in [OURS, *peers][:: -1 if run % 2 else 1]:
            with contextlib.ExitStack() as stack:
                if server == OURS:
                    panel = stack.enter_context(
                        local_brain(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)), NO_GAME, model)
                    )
                    url, pid = panel.url, panel.status("brain")["pid"]
                else:
                    url, pid = stack.enter_context(llama_server(options.llama_server, peers[server], model))
                for name in rounds:
                    if name != "restart":
                        play(server, url, run, name)
                peaks[server].append(peak_mb(pid))
                if server == OURS and "restart" in rounds:
                    kill_worker(panel)
                    play(server, url, run, "restart")
        if options.lock_python:
            with llama_behind_a_lock(options.lock_python, model) as (url, _):
                play(LOCK, url, run, "one")  # it keeps nothing between roles, so it is never warmer than this
    _compare(results, peaks, rounds, peers)


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def _compare(results, peaks, rounds, peers):
    medians = {key: statistics.median(result.seconds for result in runs) for key, runs in results.items()}
    if "restart" in rounds and "one" in rounds:
        first, warm = medians[OURS, "restart"], medians[OURS, "one"]
        report(f"{ROUNDS['restart'][0]}, {first:.2f} s against {warm:.2f} s warm", first / warm, "times", most=1.2)
    for name in (name for name in rounds if name != "restart"):
        theirs, peer = min((medians[peer, name], peer) for peer in peers)
        (title, least), ours = ROUNDS[name], medians[OURS, name]
        report(f"{title}, {ours:.2f} s against {theirs:.2f} s of {peer}", theirs / ours, "times", least=least)
    theirs = min(statistics.median(peaks[peer]) for peer in peers)
    report("The worker's peak RSS, against the leanest llama-server", statistics.median(peaks[OURS]), "MB", most=theirs)
    for peer in peers:
        ours, theirs = (
            [
                text
                for name in ("cold", "one", "four")
                for result in results.get((server, name), ())
                for text in result.answers
            ]
            for server in (OURS, peer)
        )
        same = sum(mine == other for mine, other in zip(ours, theirs, strict=True))
        print(f"       {same} of {len(ours)} greedy answers are the same as those of {peer}.")
