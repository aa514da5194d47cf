"""Read a store with no panel, so that nobody is locked in."""

import tempfile
from pathlib import Path

from pydantic import ValidationError

from stacks.backups.backup import Backup
from stacks.backups.catalog import Catalog
from stacks.backups.restoring import write_out
from stacks.minecraft.settings import BackupSettings
from storage import lineage
from storage.errors import BackupError, Damaged
from storage.service import Storage
from storage.store import Store


def extract(location: str, folder: Path, backup_id: str | None) -> tuple[Backup, list[str]]:
    """Returns the backup that was written into `folder`, and what was damaged."""
    try:
        where = BackupSettings(folder=location).folder or ""
    except ValidationError:
        raise BackupError("Give the store as a folder, s3://bucket/path or hf://buckets/owner/name/path.") from None
    if isinstance(where, Path) and not where.is_dir():
        raise BackupError(f"There is no folder {where}.")
    if folder.exists() and any(folder.iterdir()):
        raise BackupError(f"{folder} is not empty. Name a new folder.")
    with tempfile.TemporaryDirectory() as work:
        catalog = Catalog(Store(where), Storage(), Path(work))
        catalog.scan()
        flavour = next((each.manifest.flavour for each in catalog.known() if each.reason != "import"), "")
        passed_over = [f"{name}: {why}" for name, why in catalog.main.unreadable().items() if not backup_id]
        played = lineage.best_first(catalog.lineage(flavour)) or catalog.known()
        for backup in [catalog.find(backup_id)] if backup_id else played:
            try:
                return backup, passed_over + write_out(backup, folder.absolute(), catalog.before(backup))
            except Damaged as error:
                passed_over.append(f"{backup.id}: {error}")
    raise BackupError(" ".join([f"{where} holds no backup that can be read.", *passed_over[:1]]))
