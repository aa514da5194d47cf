"""What a child may see of the panel's environment."""

from collections.abc import Mapping

from supervisor.spec import Launch

_BASE = {"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR", "JAVA_HOME", "LD_LIBRARY_PATH"}
_BASE_PREFIXES = ("LC_", "XDG_", "OPENBLAS_")
_DOWNLOADS = {
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
}
_DOWNLOAD_PREFIXES = ("HF_", "HUGGING_FACE_", "HUGGINGFACE_", "NPM_CONFIG_", "PIP_", "UV_")


def child_environment(parent: Mapping[str, str], launch: Launch) -> dict[str, str]:
    names, prefixes = _BASE, tuple[str, ...](_BASE_PREFIXES)
    if launch.downloads:
        names, prefixes = names | _DOWNLOADS, prefixes + _DOWNLOAD_PREFIXES
    inherited = {
        key: value for key, value in parent.items() if key.upper() in names or key.upper().startswith(prefixes)
    }
    # Python holds back output to a pipe, and with it the line that shows readiness.
    return {**inherited, "PYTHONUNBUFFERED": "1", **launch.env}
