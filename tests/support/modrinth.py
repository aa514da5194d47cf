"""A loopback copy of the part of Modrinth's API that Craftdeck uses, after its OpenAPI file."""

import hashlib
import io
import json
import zipfile
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.releases import ReleaseHost


def jar_of(name, version="1.0", description="plugin.yml", **more):
    text = json.dumps({"id" if description.endswith(".json") else "name": name, "version": version, **more})
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as jar:
        jar.writestr(zipfile.ZipInfo(description), text)
    return data.getvalue()


def dependency(how, name):
    slug, exact, _ = name.partition("@")
    return {
        "project_id": f"id-{slug}",
        "version_id": name if exact else None,
        "file_name": None,
        "dependency_type": how,
    }


class Modrinth(ReleaseHost):
    def __init__(self, game_version):
        super().__init__()
        self.game_version = game_version
        self.projects, self.versions = {}, []

    def body_for(self, path):
        address = urlsplit(path)
        if not address.path.startswith("/v2/"):
            return self.files.get(address.path)
        answer = self.answer(address.path.split("/")[2:], dict(parse_qsl(address.query)))
        return None if answer is None else json.dumps(answer).encode()

    def publish(
        self,
        title,
        number="1.0",
        *,
        file=None,
        content=None,
        needs=(),
        breaks=(),
        kind="mod",
        side="required",
        **fields,
    ):
        """The project's slug is `title` in lower case, its id is `id-slug`, and a version's id is `slug@number`.

        `needs` and `breaks` hold slugs, or ids of versions. Plugins and data packs are of the kind `mod` too.
        """
        key, file, content = f"id-{title.lower()}", file or f"{title}-{number}.jar", content or jar_of(title, number)
        loaders = {*self.projects.get(key, {}).get("loaders", ()), *fields.get("loaders", ["paper"])}
        project = {"id": key, "slug": title.lower(), "title": title, "project_type": kind, "status": "approved"}
        self.projects[key] = project | {"server_side": side, "client_side": "optional", "loaders": sorted(loaders)}
        path = f"/data/{len(self.versions)}"
        self.files[path] = content
        related = [("required", needs), ("incompatible", breaks)]
        version = {
            "id": f"{title.lower()}@{number}",
            "project_id": key,
            "version_number": number,
            "version_type": "release",
            "status": "listed",
            "loaders": ["paper"],
            "game_versions": [self.game_version],
            "files": [
                {
                    "url": self.url + "/sources",
                    "filename": "sources.jar",
                    "primary": False,
                    "hashes": {},
                    "file_type": None,
                },
                {
                    "url": self.url + path,
                    "filename": file,
                    "primary": True,
                    "file_type": None,
                    "size": len(content),
                    "hashes": {"sha512": hashlib.sha512(content).hexdigest()},
                },
            ],
            "dependencies": [
                *(dependency(how, name) for how, names in related for name in names),
                dependency("embedded", "shaded"),
                dependency("optional", "extra"),
                {**dependency("required", ""), "project_id": None, "file_name": "elsewhere.jar"},
            ],
            **fields,
        }
        self.versions.insert(0, version)
        return path

    def answer(self, parts, query):
        match parts:
            case ["search"]:
                facets = json.loads(query["facets"])
                loaders, games, types = ([facet.split(":")[1] for facet in group] for group in facets)
                keys = {version["project_id"] for version in self._matching(loaders, games)}
                found = [each for key, each in self.projects.items() if key in keys and each["project_type"] in types]
                about = {"author": "someone", "downloads": 12345, "description": "<b>Does</b> things."}
                words = query.get("query", "").lower()
                return {
                    "hits": [{**each, **about, "project_id": each["id"]} for each in found if words in each["slug"]]
                }
            case ["project", name]:
                return self.projects.get(name) or self.projects.get(f"id-{name.lower()}")
            case ["project", key, "version"]:
                filters = (json.loads(query.get(name, "null")) for name in ("loaders", "game_versions"))
                return [version for version in self._matching(*filters) if version["project_id"] == key]
            case ["version", key]:
                return next((version for version in self.versions if version["id"] == unquote(key)), None)

    def _matching(self, loaders, games):
        fitting = (each for each in self.versions if set(loaders) & set(each["loaders"]))
        return [each for each in fitting if not games or set(games) & set(each["game_versions"])]
