"""Finding GGUF files on the Hugging Face Hub, with their sizes. These functions block, and raise Refused."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlencode

from common.downloads import fetch_json
from common.errors import InstallFailed, Refused
from common.units import MB

HUB = "https://huggingface.co"

_FOUND = 20
_REPO = r"\w[\w.-]*/\w[\w.-]*"
_PART = re.compile(r"-\d{5}(?=-of-\d{5}\.gguf$)")


@dataclass(frozen=True)
class GgufFile:
    repo: str
    revision: str  # a commit, so that a wiped disk gets the same bytes again
    name: str  # of a split model, the first part
    size: int  # of all its parts

    def fit(self, room: int) -> Literal["fits", "tight", "too large"]:
        """A model also needs memory for its context and its cached prompts, which shrink if they must."""
        if self.size + 300 * MB > room:
            return "too large"
        return "fits" if 1.5 * self.size + 600 * MB <= room else "tight"


def search(hub: str, words: str) -> list[str]:
    """The most downloaded repositories that match. A repository's name, or an address in it, gives that one."""
    if named := re.fullmatch(rf"(?:(?:https?://)?(?:huggingface|hf)\.co/)?({_REPO})(?:[/?#:].*)?", words.strip()):
        return [named[1]]
    query = urlencode({"search": words.strip(), "filter": "gguf", "sort": "downloads", "limit": _FOUND})
    match _fetch(f"{hub}/api/models?{query}"):
        case list(found):
            return [str(entry["id"]) for entry in found if isinstance(entry, dict) and "id" in entry]
    raise Refused(f"{hub} did not answer with a list of models.")


def gguf_files(hub: str, repo: str) -> list[GgufFile]:
    """The smallest first."""
    if not re.fullmatch(_REPO, repo):
        raise Refused("Write a repository as owner/name.")
    described = _fetch(f"{hub}/api/models/{repo}?blobs=true", " Check the name; only public ones can be listed here.")
    sizes: Counter[str] = Counter()
    match described:
        case {"sha": str(revision), "siblings": list(files)}:
            for file in files:
                match file:
                    # A projector or an importance matrix is a GGUF file too, but no model.
                    case {"rfilename": str(name), "size": int(size)} if not re.search("mmproj|imatrix\\.gguf", name):
                        sizes[_PART.sub("-00001", name)] += size
    found = [GgufFile(repo, revision, name, size) for name, size in sizes.items() if name.endswith(".gguf")]
    if not found:
        raise Refused(f"{repo} holds no GGUF file. Look for a repository with GGUF in its name.")
    return sorted(found, key=lambda file: file.size)


def _fetch(url: str, advice: str = "") -> object:
    try:
        return fetch_json(url)
    except InstallFailed as error:
        raise Refused(f"{error}{advice}") from None
