"""Keeping sessions in archives, one by one or as a backup, and bringing them back."""

from h2go_core.archives.exporting import Export, back_up, damaged, export
from h2go_core.archives.importing import import_archive, restore

__all__ = ["Export", "back_up", "damaged", "export", "import_archive", "restore"]
