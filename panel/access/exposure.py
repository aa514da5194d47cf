"""Whether strangers can reach the panel, and whether its secrets would keep them out."""

import os
import re
import socket
import struct
from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import urlsplit

import requests
from starlette.requests import HTTPConnection

from common.network import is_loopback

MIN_PASSWORD = 8
WEAK_ADVICE = f"Choose {MIN_PASSWORD} or more characters that are no common word, run of keys or number."

_PROXY_HEADER = re.compile(r"forwarded|via|x-forwarded-.*|x-real-ip|.*-(client|connecting)-ip")
_RUNS = "01234567890 09876543210 abcdefghijklmnopqrstuvwxyz qwertyuiopasdfghjklzxcvbnm 1q2w3e4r5t6y 1qaz2wsx3edc"
_COMMON = re.compile(
    r"(my|the|test)?(p[a@]ss(w[o0]r?d)?|minecraft|craftdeck|creeper|admin(istrator)?|root|server|secret|test|key"
    r"|qwerty|abcd?|letmein|welcome|changeme|iloveyou|sunshine|princess|football|baseball|superman|trustno)?[\d\W_]*"
)
_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY = 4, 20  # see sock_diag(7)


def is_weak(secret: str) -> bool:
    """Whether it is among the first that a guesser tries. A long number is not."""
    text = secret.lower()
    is_common = len(text) < 2 * MIN_PASSWORD and _COMMON.fullmatch(text)
    return len(text) < MIN_PASSWORD or len(set(text)) < 4 or text in _RUNS or bool(is_common)


def is_direct(request: HTTPConnection) -> bool:
    """Whether a program of ours or root's made the request on this machine, and no proxy passed it on.

    A bare `proxy_pass` adds no header. But nginx runs as a user of its own, and before 1.29.7 it speaks HTTP/1.0.
    """
    if request.scope["http_version"] == "1.0" or any(map(_PROXY_HEADER.fullmatch, request.headers)):
        return False
    client, server = request.scope["client"], request.scope["server"]
    is_local = is_loopback(name_in(request.headers.get("host", ""))) and is_loopback(client[0])
    return is_local and not _is_another_users(client, server)


def _is_another_users(client: tuple[str, int], server: tuple[str, int]) -> bool:
    """Asks the kernel about the client's socket. A closed one has no user left, and counts as another's."""
    source, target = ip_address(client[0]).packed, ip_address(server[0]).packed
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    question = struct.pack("=IHH8xBB2xi", 72, _SOCK_DIAG_BY_FAMILY, 1, family, socket.IPPROTO_TCP, -1)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
            kernel.send(question + struct.pack("!HH16s16s4xq", client[1], server[1], source, target, -1))
            kind, user, inode = struct.unpack_from("=4xH74xII", kernel.recv(4096))
    except (OSError, struct.error):  # this kernel does not tell
        return False
    return kind == _SOCK_DIAG_BY_FAMILY and (not inode or user not in (0, os.geteuid()))


def space_is_public(environment: Mapping[str, str]) -> bool | None:
    """None if the Hub does not tell. A protected Space hides only its code, and it takes a token to learn of one."""
    url = f"{environment.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/api/spaces/{environment['SPACE_ID']}"
    try:
        answer = requests.get(url, timeout=5)
        if not answer.ok and "HF_TOKEN" in environment:
            answer = requests.get(url, timeout=5, headers={"Authorization": f"Bearer {environment['HF_TOKEN']}"})
        if answer.ok:
            return not answer.json()["private"] or answer.json().get("visibility") == "protected"
    except (requests.RequestException, ValueError, LookupError, TypeError):
        return None
    return False if answer.status_code in (401, 403, 404) else None


def name_in(host: str) -> str:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""
