"""A shell script that tries things, and tells which of them worked."""

import os
import re
import shlex

from tests.support.waiting import wait_for

# The interpreter and the test's folder may lie where only root can go. With this capability file modes refuse
# nothing, so each refusal is the panel's doing.
_PAST_FILE_MODES = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
AS_USER = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", *_PAST_FILE_MODES] if os.getuid() == 0 else []


def script(attempts):
    tries = (
        f"if ({command}) >/dev/null 2>&1; then echo worked {shlex.quote(name)}; fi"
        for name, command in attempts.items()
    )
    return "\n".join((*tries, "echo all tried"))


def worked(read_log):
    log = wait_for(lambda: "all tried" in (text := read_log()) and text, 120, read_log)
    return set(re.findall(r"\bworked (.+)", log))


def reads_an_ancestor(text):
    walk = 'p=$PPID; while [ "$p" -gt 0 ]; do cat /proc/$p/environ; p=$(sed -n "s/^PPid:.//p" /proc/$p/status); done'
    return f"({walk}) | grep -aq {text}"
