"""Count the problems that are named in the test logs of aternosorg/codex-minecraft, and the false alarms.

Usage: python -m benchmarks.diagnoses CHECKOUT [-v]
Each log has a JSON file beside it, with the problems that codex finds there.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from stacks.minecraft import crash_reports
from stacks.minecraft.console import kind_of
from stacks.minecraft.log_problems import LogProblems
from stacks.minecraft.log_rules import LineKind


def named(text: str) -> list[str]:
    if text.startswith("---- Minecraft Crash Report"):
        return list(filter(None, [crash_reports.summary(text)]))
    problems, lines = LogProblems(), text.splitlines()
    for line in lines:
        problems.read(line)
    # "It crashed, and here is the report" names no problem.
    damage = ["damage" for line in lines if kind_of(line) is LineKind.DAMAGE][:1]
    return [problem.text for problem in problems.found if not problem.text.startswith("The server crashed. ")] + damage


def main(checkout: str, *flags: str) -> None:
    total: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    for log in sorted(Path(checkout, "test/data/Vanilla").rglob("*.log")):
        text = log.read_text(errors="replace")
        known = json.loads(log.with_suffix(".json").read_text())["analysis"]["problems"]
        family = next((name for name in ("Paper", "Fabric", "Bukkit", "Forge") if name in str(log.parent)), "vanilla")
        crashed = "---- Minecraft Crash Report" in text or "Encountered an unexpected exception" in text
        group = f"{family}, with a problem" if known else "other crashes" if crashed else "healthy"
        found = named(text)
        total[group] += 1
        hits[group] += bool(found)
        if "-v" in flags and (known or found):
            sys.stdout.write(f"{'!' if bool(known) != bool(found) else ' '} {log.name}: {found[:2]}\n")
    for group in sorted(total):
        sys.stdout.write(f"{group}: something is named in {hits[group]} of {total[group]}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
