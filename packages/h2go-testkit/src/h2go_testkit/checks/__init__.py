"""The checks that every harness must pass. Subclass `HarnessChecks` in a test module."""

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import ClassVar

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from h2go_core import Environment, H2goError, Harness, Hub, Notices, Session, jsonl
from h2go_core.convert.conversion import Conversion
from h2go_core.convert.lineage.fingerprint import fingerprints
from h2go_core.convert.lineage.undo import Undo, last_batch
from h2go_core.store import Base, Entry
from h2go_testkit import conversations as make
from h2go_testkit.checks.archives import ArchiveChecks
from h2go_testkit.checks.completeness import RawFormat, findings
from h2go_testkit.checks.endings import EndingChecks
from h2go_testkit.conversations import essence, sessions
from h2go_testkit.sandbox import Sandbox

writes = pytest.mark.usefixtures("writable")


class HarnessChecks(ArchiveChecks, EndingChecks):
    harness: ClassVar[type[Harness]]
    fixtures: ClassVar[list[Path]]
    """Native files that the real program wrote. Each has its golden reading in `golden`."""
    golden: ClassVar[Path]
    raw: ClassVar[RawFormat | None] = None
    """What the fixtures hold besides the conversation. Without it, a lost text is only an expected failure."""
    native_marker: ClassVar[str] = ""
    """A text in a fixture that only the program's own records hold, such as a signature. A fork must keep it."""

    @pytest.fixture
    def writable(self) -> None:
        if not self.harness.is_writable:
            pytest.skip("the harness is only a source")

    def recorded(self, harness: Harness) -> Entry:
        """The fixture with the `native_marker`. Override this and `stored` for a store that is not made of files."""
        path = next(path for path in self.fixtures if self.native_marker.encode() in path.read_bytes())
        return Entry.of_file(path.stem, path)

    def store_fixtures(self, harness: Harness) -> None:
        """Put all recordings into the store, each in its own folder. Override this with `recorded`."""
        for path in self.fixtures:
            session, entry = harness.read(path), Entry.of_file(path.stem, path)
            if session.turns:
                native = len(session.turns) if harness.store.can_resume(entry) else 0
                session.directory = session.directory if os.path.isabs(session.directory) else os.getcwd()
                prepared = harness.prepare(session, Notices(), native_turns=native)
                harness.store.install(prepared, Notices(), Base(entry, native) if native else None)

    def stored(self, harness: Harness, entry: Entry) -> str:
        """A session's raw records."""
        return Path(entry.path).read_text("utf-8")

    def prepare_home(self, harness: Harness) -> None:
        """Override to make what a store needs before it takes a session, without the real program."""

    def fresh(self) -> Harness:
        """The harness in a new, empty home."""
        home = tempfile.mkdtemp(dir=Environment().home)
        variables = {**os.environ, "HOME": home, "USERPROFILE": home, "APPDATA": home}
        harness = self.harness(Environment(variables))
        self.prepare_home(harness)
        return harness

    def test_fixtures_read_as_their_golden_results(self, golden: Callable[[Path, str], None]) -> None:
        assert self.fixtures
        root = self.golden.parent / "fixtures"
        for path in self.fixtures:
            notices = Notices()
            session = self.harness().read(path, notices)
            told = [str(notice).replace(str(root), "").replace("\\", "/") for notice in notices]
            text = msgspec.json.format(jsonl.encode({"notices": told, "session": session}), indent=1).decode()
            golden(
                self.golden / path.relative_to(root).parts[0] / f"{path.parent.name}.{path.name}.json"[-100:],
                text + "\n",
            )

    def test_every_text_in_a_fixture_is_read_or_accounted_for(self) -> None:
        found = []
        for path in self.fixtures:
            notices = Notices()
            session = self.harness().read(path, notices)
            found += [f"{path.name}: {each}" for each in findings(self.raw or RawFormat(), path, session, notices)]
        if found and self.raw is None:
            pytest.xfail(f"Set `raw` to declare what is bookkeeping. {found[0]}")
        assert not found, "\n".join(found)

    def test_only_this_harness_recognises_its_files(self, hub: Hub, tmp_path: Path) -> None:
        if self.harness.is_writable:
            self.harness().write(make.showcase(), tmp_path / "written")
        for path in (*self.fixtures, *tmp_path.glob("written")):
            head = path.read_bytes()[: jsonl.BUFFER].removeprefix(jsonl.BOM)
            others = [
                other.name for other in hub.harnesses() if other.name != self.harness.name and other.recognises(head)
            ]
            assert self.harness().recognises(head), path
            assert not others, path

    @writes
    def test_a_file_holds_what_was_written(self) -> None:
        @given(sessions())
        def check(session: Session) -> None:
            harness = self.fresh()
            path = harness.environment.home / "session.jsonl"
            prepared = harness.prepare(session, Notices())
            harness.encode(prepared, path, Notices())
            self._assert_same(prepared, lambda notices: harness.read(path, notices))

        check()

    @writes
    def test_the_store_holds_what_was_installed(self, sandbox: Sandbox) -> None:
        @given(sessions(), st.sampled_from([100_000, 300]))
        def check(session: Session, budget: int) -> None:
            harness = self.fresh()
            session.directory = str(sandbox.project)
            prepared = harness.prepare(session, Notices(), budget)
            entry = harness.store.install(prepared, Notices())
            self._assert_same(prepared, lambda notices: harness.store.load(entry, notices))

        check()

    @writes
    def test_a_fork_keeps_its_leading_turns_and_stands_alone(self, sandbox: Sandbox) -> None:
        @given(sessions(), sessions(), st.integers(1, 3))
        def check(first: Session, second: Session, kept: int) -> None:
            harness = self.fresh()
            first.directory = str(sandbox.project)
            self._assert_forks(harness, harness.install(first)[0], kept, second)

        check()

    @writes
    def test_a_fork_takes_its_leading_turns_from_the_base(self, sandbox: Sandbox) -> None:
        harness = self.fresh()
        original, _ = harness.install(make.session(make.turn("Native", "Yes"), directory=sandbox.project))
        decoy = make.session(make.turn("Converted", "No"), make.turn("More", "Done"), directory=sandbox.project)
        fork = harness.store.install(harness.prepare(decoy, Notices(), native_turns=1), Notices(), Base(original, 1))
        assert [turn.request for turn in harness.store.load(fork, Notices()).turns] == ["Native", "More"]

    @writes
    def test_a_fork_of_a_recorded_session_keeps_its_native_marker(self, sandbox: Sandbox) -> None:
        if not self.native_marker:
            pytest.skip("no native_marker is named")
        harness = self.fresh()
        original = self.recorded(harness)
        session = harness.store.load(original, Notices())
        assert self.native_marker not in jsonl.encode(session).decode()
        kept, session.directory = len(session.turns), str(sandbox.project)
        session.turns.append(make.turn("More", "Done"))
        prepared = harness.prepare(session, Notices(), native_turns=kept)
        assert self.native_marker in self.stored(
            harness, harness.store.install(prepared, Notices(), Base(original, kept))
        )

    @writes
    def test_a_move_is_exact_happens_once_and_can_be_undone(self, sandbox: Sandbox) -> None:
        harness, old, new = self.fresh(), sandbox.root / "old", sandbox.project
        hub, store = Hub([harness], harness.environment), harness.store
        (old / "gone").mkdir(parents=True)
        if self.native_marker:
            session = replace(store.load(recorded := self.recorded(harness), Notices()), directory=str(old))
            prepared = harness.prepare(session, Notices(), native_turns=len(session.turns))
            store.install(prepared, Notices(), Base(recorded, len(session.turns)))
        harness.install(make.showcase(old / "gone"))
        shutil.rmtree(old)
        originals = hub.sessions(under=str(old)).sessions
        move = hub.move(str(old), str(new))
        assert len(move.sessions) == len(originals) == len(hub.sessions(under=str(new)).sessions) > 0
        for original, done in move.sessions:
            assert isinstance(done, Conversion), done
            copy, place = hub.find(done.id), original.directory.replace(str(old), str(new))
            assert (copy.title, copy.directory, hub.load(copy).directory) == (original.title, place, place)
            assert essence(hub.load(copy)) == essence(hub.load(original))
            if original.directory == str(old):
                assert self.native_marker in self.stored(harness, copy.entry)
        assert {getattr(done, "action", done) for _, done in hub.move(str(old), str(new)).sessions} == {"reused"}
        assert not [outcome for outcome in Undo(hub).remove(last_batch(hub).copies) if outcome.refusal]
        assert not hub.sessions(under=str(new)).sessions
        assert hub.sessions(under=str(old)).sessions == originals

    @writes
    def test_every_recording_moves_once_and_can_be_undone(self, tmp_path: Path) -> None:
        """This fails where a reader's output depends on the session's folder, or a fork drops what is read."""
        self.store_fixtures(harness := self.fresh())
        hub = Hub([harness], harness.environment)
        originals = hub.sessions().sessions
        assert originals
        for old in {summary.directory for summary in originals} - {""}:
            for action in ("created", "reused"):
                outcomes = hub.move(old, str(tmp_path)).sessions
                assert [(each.title, done) for each, done in outcomes if getattr(done, "action", "") != action] == []
            assert [outcome for outcome in Undo(hub).remove(last_batch(hub).copies) if outcome.refusal] == []
        assert hub.sessions().sessions == originals

    def test_project_files_lie_outside_the_project_and_naming_them_writes_nothing(self, sandbox: Sandbox) -> None:
        pairs = self.harness().project_files(str(sandbox.root / "gone"), str(sandbox.project))
        assert all(path.is_relative_to(sandbox.home) for pair in pairs for path in pair)
        assert not list(sandbox.home.iterdir())

    @writes
    def test_threads_can_list_at_once(self, sandbox: Sandbox) -> None:
        hub = Hub([harness := self.fresh()])
        ids = {harness.install(make.session(make.turn("Go", "Gone"), directory=sandbox.project))[0].id for _ in "abc"}
        interval = sys.getswitchinterval()
        sys.setswitchinterval(1e-6)
        try:
            with ThreadPoolExecutor(4) as pool:
                listings = list(pool.map(lambda _: hub.sessions(), range(200)))
        finally:
            sys.setswitchinterval(interval)
        assert all({found.id for found in each.sessions} == ids and not each.problems for each in listings)

    @writes
    def test_an_installed_session_is_listed_private_and_removable(self, sandbox: Sandbox) -> None:
        harness = self.fresh()
        hub, store = Hub([harness]), harness.store
        other, _ = harness.install(make.session(make.turn("Another", "Yes"), directory=sandbox.project, title="Other"))
        entry, _ = harness.install(make.showcase(sandbox.project))
        summary = hub.find(entry.id)
        assert (summary.title, summary.directory, summary.entry) == ("Fix the cart", str(sandbox.project), entry)
        assert summary.updated.timestamp() <= entry.written + 1
        assert {found.id for found in hub.sessions(under=str(sandbox.root)).sessions} == {entry.id, other.id}
        assert not hub.sessions(under=str(sandbox.home)).sessions
        session = hub.load(summary)
        assert (session.harness, session.id, session.title) == (harness.name, entry.id, "Fix the cart")
        assert session.directory == summary.directory
        assert all(
            abs(a.time - b.time).total_seconds() < 1
            for a, b in zip(session.turns, make.showcase().turns, strict=True)
            if a.time and b.time
        )
        assert store.resume_command(entry)[0] == harness.program
        if sys.platform != "win32":
            assert stat.S_IMODE(os.stat(entry.path).st_mode) & 0o077 == 0
        store.register(entry, Notices())
        assert store.get(entry.id) == entry
        store.remove(entry)
        assert [found.id for found in store.scan()] == [other.id]

    @writes
    def test_a_long_output_stays_whole_in_the_copy(self, sandbox: Sandbox) -> None:
        harness, output = self.fresh(), "".join(f"line {number}\n" for number in range(30_000))
        calls = [make.call("shell", {"command": "make"}, output), make.call("other", {}, output)]
        entry, _ = harness.install(make.session(make.turn("Build", *calls, "Built"), directory=sandbox.project))
        read = harness.store.load(entry, Notices())
        assert [call.result and call.result.output == output for call in read.calls()] == [True, True]

    def test_an_untouched_home_has_no_sessions_and_stays_untouched(self, sandbox: Sandbox) -> None:
        assert not list(self.harness().store.scan())
        assert not list(sandbox.home.iterdir())

    def test_a_mangled_file_gives_a_session_or_a_plain_error(self, tmp_path: Path) -> None:
        @given(st.sampled_from(self.fixtures), st.randoms(use_true_random=True))
        def check(path: Path, random: Random) -> None:
            mangled = tmp_path / path.name
            mangled.write_bytes(mangle(path.read_bytes(), random))
            try:
                session = self.harness().read(mangled)
                if self.harness.is_writable:
                    self.harness().write(session, tmp_path / "again")
            except H2goError:
                return
            assert msgspec.json.decode(jsonl.encode(session), type=Session).turns or not self.harness.is_writable

        check()

    @pytest.mark.parametrize("change", ["bom", "crlf", "blank lines"])
    @writes
    def test_a_file_as_an_editor_saves_it_reads_the_same(self, change: str, tmp_path: Path) -> None:
        path = tmp_path / "session.jsonl"
        self.harness().write(make.showcase(), path)
        clean, data = self.harness().read(path), path.read_bytes()
        newline = {"crlf": b"\r\n", "blank lines": b"\n\n"}.get(change, b"\n")
        path.write_bytes((jsonl.BOM if change == "bom" else b"") + data.replace(b"\n", newline))
        notices = Notices()
        assert self.harness().read(path, notices) == clean
        assert not notices

    def _assert_same(self, prepared: Session, read: Callable[[Notices], Session]) -> None:
        notices = Notices()
        session = read(notices)
        assert essence(session) == essence(prepared)
        assert fingerprints(session.turns) == fingerprints(prepared.turns)
        assert session.title == prepared.title
        assert "[h2go" not in jsonl.encode(session).decode()
        assert not list(notices)

    def _assert_forks(self, harness: Harness, original: Entry, kept: int, more: Session) -> None:
        store = harness.store
        base = store.load(original, Notices())
        kept = min(kept, len(base.turns))
        joined = replace(base, turns=base.turns[:kept] + more.turns, harness=more.harness)
        prepared = harness.prepare(joined, Notices(), native_turns=kept)
        fork = store.install(prepared, Notices(), Base(original, kept))
        assert store.load(original, Notices()) == base
        store.remove(original)
        self._assert_same(prepared, lambda notices: store.load(fork, notices))


def mangle(data: bytes, random: Random) -> bytes:
    """A few cuts, swaps, repeats and values of the wrong type."""
    for _ in range(random.randint(1, 8)):
        lines, at = data.split(b"\n"), random.randrange(len(data) + 1)
        a, b = random.randrange(len(lines)), random.randrange(len(lines))
        values = list(re.finditer(rb'(?<=":) ?("(?:[^"\\]|\\.)*"|\d+|true|false|null)', data))
        match random.randrange(10):
            case 0:
                data = data[:at] + random.randbytes(random.randint(0, 4)) + data[at + random.randint(0, 200) :]
            case 1:
                lines[a], lines[b] = lines[b], lines[a]
                data = b"\n".join(lines)
            case 2:
                lines[a] = random.choice([lines[b], b"null", b"[]", b"{}", b"[" * 5000, b""])
                data = b"\n".join(lines)
            case _ if values:
                start, end = random.choice(values).span()
                wrong = [b"null", b"[]", b"{}", b"-1", b"1e300", b'""', b'"../.."', b'"\\ud83d"', b"[[1]]", b"true"]
                data = data[:start] + random.choice([*wrong, random.choice(values)[0]]) + data[end:]
    return data
