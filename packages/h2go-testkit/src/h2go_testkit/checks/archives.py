"""The checks of export, import and repair. `HarnessChecks` has them all."""

import os
import stat
import sys
from pathlib import Path
from typing import ClassVar

import pytest

from h2go_core import Harness, Hub, Notices, archives
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.repair import repair
from h2go_core.store import Entry, Summary
from h2go_testkit import conversations as make
from h2go_testkit.sandbox import Sandbox


class ArchiveChecks:
    harness: ClassVar[type[Harness]]
    native_marker: ClassVar[str]

    def fresh(self) -> Harness:
        raise NotImplementedError

    def recorded(self, harness: Harness) -> Entry:
        raise NotImplementedError

    def stored(self, harness: Harness, entry: Entry) -> str:
        raise NotImplementedError

    def receiver(self) -> Harness:
        """The harness in another home. Override this where the native marker counts only under some settings."""
        return self.fresh()

    def grant(self, harness: Harness, entry: Entry) -> list[str]:
        """Add to a stored session each permission mode and approval that the format can hold, and return their texts.

        Return none if the format holds none.
        """
        pytest.xfail("Override `grant`, to show that no permission comes in with an archive.")

    @pytest.mark.usefixtures("writable")
    def test_an_export_imported_in_another_home_is_exact(self, sandbox: Sandbox, tmp_path: Path) -> None:
        here, there = self.fresh(), self.receiver()
        entry, _ = here.install(make.showcase(sandbox.project))
        original, elsewhere = here.store.load(entry, Notices()), sandbox.root / "elsewhere"
        copy = self._carry(here, entry, there, elsewhere, tmp_path)
        session = there.store.load(copy, notices := Notices())
        assert fingerprints(session.turns) == fingerprints(original.turns)
        assert (session.title, session.directory, list(notices)) == (original.title, str(elsewhere), [])
        assert [summary.id for summary in _hub(there).sessions(under=str(elsewhere)).sessions] == [copy.id]

    @pytest.mark.usefixtures("writable")
    def test_an_imported_recording_keeps_its_native_marker(self, sandbox: Sandbox, tmp_path: Path) -> None:
        if not self.native_marker:
            pytest.skip("no native_marker is named")
        here, there = self.fresh(), self.receiver()
        entry = self.recorded(here)
        copy = self._carry(here, entry, there, sandbox.project, tmp_path)
        assert self.native_marker in self.stored(there, copy)
        original, session = here.store.load(entry, Notices()), there.store.load(copy, Notices())
        assert [(turn.request, turn.answer) for turn in session.turns] == [
            (turn.request, turn.answer) for turn in original.turns
        ]
        assert [len(child.turns) for child in session.children()] == [len(child.turns) for child in original.children()]

    @pytest.mark.usefixtures("writable")
    def test_no_permission_comes_in_with_an_archive(self, sandbox: Sandbox, tmp_path: Path) -> None:
        here, there = self.fresh(), self.receiver()
        entry, _ = here.install(make.showcase(sandbox.project))
        granted = self.grant(here, entry)
        assert all(text in _everything(here) for text in granted)
        self._carry(here, entry, there, sandbox.project, tmp_path)
        assert [text for text in granted if text in _everything(there)] == []

    @pytest.mark.usefixtures("writable")
    def test_a_repaired_copy_holds_the_whole_conversation(self, sandbox: Sandbox) -> None:
        hub = _hub(harness := self.fresh())
        original = hub.find(harness.install(make.showcase(sandbox.project))[0].id)
        done = repair(hub, original)
        assert done.id != original.id and [fault.kind for fault in done.faults] == ["unknown"]
        assert make.essence(hub.load(hub.find(done.id))) == make.essence(hub.load(original))

    def _carry(self, here: Harness, entry: Entry, there: Harness, directory: Path, tmp_path: Path) -> Entry:
        """Export, and import in the other home. Importing again must add nothing."""
        path, summary = tmp_path / "session.h2go", Summary(here.name, entry, "", "", entry.time)
        done = archives.export(_hub(here), summary, path)
        assert sys.platform == "win32" or stat.S_IMODE(os.stat(path).st_mode) & 0o077 == 0
        directory.mkdir(exist_ok=True)
        copy = archives.import_archive(_hub(there), path, str(directory))
        assert copy.moved.native_turns == (copy.moved.turns if done.is_exact else 0)
        assert archives.import_archive(_hub(there), path, str(directory)).id == copy.id
        path.unlink()
        found = there.store.get(copy.id)
        assert found and Path(found.path).is_relative_to(there.environment.home)
        return found


def _hub(harness: Harness) -> Hub:
    return Hub([harness], harness.environment)


def _everything(harness: Harness) -> str:
    """All that is in its home."""
    paths = (path for path in harness.environment.home.rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in paths).decode(errors="replace")
