"""The checks that reading from a bookmark gives what reading all gives. `HarnessChecks` has them."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import pytest
from hypothesis import settings

from h2go_core import H2goError, Harness, Notices, Session, Turn
from h2go_core.catalog import endings
from h2go_core.search import passages
from h2go_core.store import Entry, Store
from h2go_core.store.places import Lines
from h2go_testkit import conversations as make
from h2go_testkit.sandbox import Sandbox

_LOOKS = 12
"""At a file while it grows. The thorough profile of Hypothesis looks after every line."""


class EndingChecks:
    fixtures: ClassVar[list[Path]]

    def fresh(self) -> Harness:
        raise NotImplementedError

    def store_fixtures(self, harness: Harness) -> None:
        raise NotImplementedError

    @pytest.fixture
    def _every_turn_gets_a_bookmark(self, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setattr(endings, "MIN_SIZE", 0)
        monkeypatch.setattr(endings, "WINDOW", 0)

    @pytest.mark.usefixtures("writable", "_every_turn_gets_a_bookmark")
    def test_a_copy_is_read_again_only_from_its_bookmark(self, sandbox: Sandbox) -> None:
        harness, session = self.fresh(), make.showcase(sandbox.project)
        session.turns.append(make.turn("More", "Done", minute=9))
        store, (entry, _) = harness.store, harness.install(session)
        if not store.places(entry):
            pytest.skip("the store reads every session whole")
        whole = endings.read(store, entry, None, Notices())
        end = endings.read(store, entry, whole.bookmark, Notices())
        assert (end.skipped, end.session.turns) == (2, whole.session.turns[2:])

    @pytest.mark.usefixtures("writable", "_every_turn_gets_a_bookmark")
    def test_no_bookmark_in_a_recording_gives_a_wrong_answer(self, tmp_path: Path) -> None:
        """A file is written again bit by bit, so that each rewind and compaction in it meets earlier bookmarks."""
        store = (harness := self.fresh()).store
        logs = [path for path in self.fixtures if isinstance(store.places(Entry.of_file(path.stem, path)), Lines)]
        for number, path in enumerate(logs):
            copy = shutil.copytree(path.parent, tmp_path / str(number) / path.parent.name) / path.name
            _follow(store, _growing(harness.read(path).id, copy))
        if not logs:
            self.store_fixtures(harness)
            for entry in store.scan():
                _follow(store, iter([entry, entry]))


def _growing(id: str, path: Path) -> Iterator[Entry]:
    lines = path.read_bytes().splitlines(keepends=True)
    step = 1 if settings.get_current_profile_name() == "thorough" else len(lines) // _LOOKS + 1
    for end in reversed(range(len(lines), 0, -step)):
        path.write_bytes(b"".join(lines[:end]))
        yield Entry.of_file(id, path)


def _follow(store: Store, states: Iterator[Entry]) -> None:
    """Each bookmark is tried on every later state."""
    placed: dict[object, tuple[endings.Bookmark, list[passages.Piece]]] = {}
    for entry in states:
        try:
            whole = endings.read(store, entry, None, Notices())
        except H2goError:
            continue
        turns = whole.session.turns
        for bookmark, earlier in placed.values():
            end = endings.read(store, entry, bookmark, Notices())
            assert _shown(end.session.turns) == _shown(turns[end.skipped :]), (entry, bookmark)
            assert not end.skipped or _searched(turns[: end.skipped]) == earlier, (entry, bookmark)
        if new := whole.bookmark:
            placed.setdefault(new.place, (new, _searched(turns[: new.turns])))


def _shown(turns: list[Turn]) -> list[object]:
    """Without the ids of calls, since a reader may make one up from a line's number."""
    return [make.essence(Session(turns)), [(turn.times, turn.error, turn.stop) for turn in turns]]


def _searched(turns: list[Turn]) -> list[passages.Piece]:
    return list(passages.extract(turns, 0, None, "", tools=True))
