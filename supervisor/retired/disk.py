from pathlib import Path


def read_lines(path: Path, last_bytes: int | None = None) -> list[str]:
    try:
        with path.open("rb") as file:
            if last_bytes is not None and path.stat().st_size > last_bytes:
                file.seek(-last_bytes, 2)
                file.readline()
            text = file.read().decode(errors="replace")
    except OSError:
        return []
    return text.removesuffix("\n").split("\n") if text else []
