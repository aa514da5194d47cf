"""What a child may see of the panel's environment."""

import re
from collections.abc import Mapping

from supervisor.spec import Launch

_BASE = r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|TZ|TMPDIR|JAVA_HOME|LD_LIBRARY_PATH|(LC|XDG|OPENBLAS)_\w+"
_DOWNLOADS = (
    r"(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|NODE_EXTRA_CA_CERTS"
    r"|(HF|HUGGINGFACE|NPM_CONFIG|PIP|UV)_\w+"
)
# Among those with a prefix are HF_TOKEN, which can write to the store, NPM_CONFIG__AUTH and UV_INDEX_X_PASSWORD.
_CREDENTIAL = re.compile(r"TOKEN|AUTH|PASS|SECRET|KEY|CREDENTIAL", re.IGNORECASE)


def child_environment(parent: Mapping[str, str], launch: Launch) -> dict[str, str]:
    allowed = re.compile(f"{_BASE}|{_DOWNLOADS}" if launch.downloads else _BASE, re.IGNORECASE)
    inherited = {
        name: value
        for name, value in parent.items()
        if name in launch.credentials or (allowed.fullmatch(name) and not _CREDENTIAL.search(name))
    }
    # Python holds back output to a pipe, and with it the line that shows readiness.
    return {**inherited, "PYTHONUNBUFFERED": "1", **launch.env}
