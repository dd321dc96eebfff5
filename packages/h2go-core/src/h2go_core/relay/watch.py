"""Following a running program's session, to see it hit a limit or to find the moment for a swap."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from h2go_core import ids
from h2go_core.catalog import describe, endings
from h2go_core.errors import H2goError, RefusedError, blame
from h2go_core.model import Reply, Turn
from h2go_core.notices import Notices
from h2go_core.relay import swaps
from h2go_core.relay.launch import Launch
from h2go_core.relay.launcher import Launcher
from h2go_core.store import Entry

TICK = 0.2
"""Seconds between two glances at the session's file."""
SHARE = 0.004
"""Of a core: what looking for the program's session may cost in the long run."""
BURST = 0.15
"""Seconds of processor time that it may use ahead of that share."""
LONGEST_PAUSE = 0.8
"""Seconds between two readings of a session. It is shorter where they are cheap."""
SLACK = 3.0
"""Seconds by which a prompt may precede any sign that the program has changed to its session."""


class Watch:
    def __init__(self, launcher: Launcher, launch: Launch, is_shared: bool, check: Callable[[str], object]) -> None:
        """`check` raises for a harness that cannot be started."""
        self._check_target = check
        self._launcher, self._launch, self._is_shared = launcher, launch, is_shared
        self._harness, self._store = launcher.harness, launcher.harness.store
        self.entry: Entry | None = launch.entry
        self.swap: swaps.Swap | None = None
        """The one that was accepted."""
        self.limit = ""
        """What the harness said of it."""
        self._since = self._looked = launch.started
        self._credit = BURST
        self._is_told = False
        self._files: object = None
        self._stirred = self._changed = self._next_read = 0.0
        self._read: tuple[Entry | None, Turn | None] = (None, None)
        self._bookmark: endings.Bookmark | None = None

    def is_due(self) -> bool:
        """Whether the program is to be closed now. A store that cannot be read just now must not disturb it."""
        with suppress(H2goError, OSError), blame(self._harness.name):
            self._launcher.attend(self._launch)
            for path, request in swaps.waiting(self._launch.folder):
                self._answer(path, request)
            if self.swap or self._launch.is_watched:
                return self._check()
        return False

    def finish(self) -> Turn | None:
        """Once the program has ended: the turn that it last worked on, if it stored any.

        In a terminal that is only a turn which hit a limit, as it was read before the program was closed.
        """
        with suppress(H2goError, OSError), blame(self._harness.name):
            if self._launch.is_unattended:
                self._follow()
                self.limit = self.limit or self._launcher.limit(self._launch)
            self._refresh()
            if self._launch.is_unattended and (turn := self._last_turn()) and self._is_new(turn):
                return turn
        return self._read[1] if self.limit and not self._launch.is_unattended else None

    def _check(self) -> bool:
        now = time.time()
        credit = min(BURST, self._credit + (now - self._looked) * SHARE)
        if credit > 0 and now - self._looked > 2 * TICK:
            before = _processor_time()
            try:
                self._follow()
            finally:
                self._credit, self._looked = credit - (_processor_time() - before), now
        if self.entry and (files := _stamps(self.entry.path)) != self._files:
            self._files, self._stirred = files, now
        elif self._stirred:  # Finding the entry may scan the store, so that waits for a pause in the writing.
            self._refresh(self._stirred)
            self._stirred = 0
        if self._launch.is_watched and (said := self._launcher.limit(self._launch)):
            self._follow()
            self.limit = said
            return True
        if not self.entry or now - self._changed < self._launcher.settle or now < self._next_read:
            return False
        return self._has_ended() and not self._has_moved_on()

    def _has_ended(self) -> bool:
        assert self.entry
        if self.entry == self._launch.entry and not self.swap:
            return False
        if self._read[0] == self.entry and not self._is_wanted(self._read[1]):
            return False
        before = _processor_time()
        is_working = self._store.activity([self.entry]).get(self.entry.id) == "working"
        turn = None if is_working else self._last_turn()
        self._next_read = time.time() + min(LONGEST_PAUSE, (_processor_time() - before) * 20)
        if is_working:
            return False
        if turn and turn.stop == "limit" and self._is_new(turn):
            self.limit = turn.error or "It reached its usage limit."
        return self._is_wanted(turn)

    def _has_moved_on(self) -> bool:
        """A last look before the program is closed, since a retry or a new prompt may have come."""
        judged = self.entry
        self._refresh()
        if self.entry != judged:
            self.limit = ""
        return self.entry != judged

    def _is_wanted(self, turn: Turn | None) -> bool:
        if self.swap:
            return turn is None or not _awaits_model(turn)
        return turn is not None and turn.stop == "limit" and self._is_new(turn)

    def _is_new(self, turn: Turn) -> bool:
        """A session that is opened may end on a limit from before, which has perhaps been lifted since."""
        if times := turn.times:
            latest = max(times)
            return latest.timestamp() >= (self._since if latest.microsecond else int(self._since))
        return self.entry != self._launch.entry

    def _last_turn(self) -> Turn | None:
        if self.entry and self._read[0] != self.entry:
            self._read = self.entry, None  # One that cannot be read is not tried again until it changes.
            ending = endings.read(self._store, self.entry, self._bookmark, Notices())
            turns, self._bookmark = ending.session.turns, ending.bookmark
            self._read = self.entry, turns[-1] if turns else None
        return self._read[1]

    def _follow(self) -> None:
        if not self.swap:  # That names its own session.
            told = self._launcher.session(self._launch)
            self._is_told |= bool(told) and not self._launcher.tells_late
            self._enter(told or self._launch.id)
        self._refresh()

    def _enter(self, id: str) -> None:
        if id != self._launch.id and ids.is_safe(id):
            self._launch.id, self.entry, self._bookmark = id, None, None
            if not self._launcher.tells_only_new:
                self._since = max(self._launch.started, self._looked - SLACK)
            self._refresh()

    def _refresh(self, changed: float = 0) -> None:
        entry = self._store.get(self._launch.id) if self._launch.id else None
        if entry != self.entry:
            self.entry, self._changed = entry, changed or time.time()

    def _answer(self, path: Path, request: swaps.Request) -> None:
        try:
            if is_accepted := self._is_ours(request):
                self._check_target(request.swap.to.harness)
        except H2goError as error:
            is_accepted = False
            swaps.refuse(path, str(error))
        if swaps.answer(path, is_accepted):
            self.swap, self._changed = request.swap, time.time()
            self._enter(request.swap.id or self._launch.id)

    def _is_ours(self, request: swaps.Request) -> bool:
        """Only the chat in this terminal may swap it: neither another window, nor an agent that this one runs."""
        swap = request.swap
        if self._launch.is_unattended or swap.harness not in ("", self._harness.name):
            return False
        self._follow()
        if self._is_shared:
            return bool(swap.id) and swap.id == self._launch.id
        if request.is_descendant and not (swap.id or self._is_told) and self._launcher.may_have_moved(self._launch):
            raise RefusedError(
                f"{self._harness.title} does not say which chat this window is in, and another is newer than the one "
                f"it opened. Quit it, and run `h2go to {swap.to.harness} --pick`."
            )
        if not request.is_descendant or swap.id in ("", self._launch.id):
            return request.is_descendant and self.entry is not None
        entry = self._store.get(swap.id)
        return bool(entry and (summary := describe(self._harness, entry)) and not summary.is_scripted)


def _awaits_model(turn: Turn) -> bool:
    """Whether it ends on calls of the agent's own, whose results the model has yet to answer."""
    last = turn.steps[-1] if turn.steps else None
    return type(last) is Reply and bool(last.calls) and not turn.stop and not turn.request.startswith("!")


def _stamps(path: str) -> list[tuple[int, int]]:
    found = []
    for name in (path, f"{path}-wal"):  # SQLite writes to its log first.
        with suppress(OSError):
            status = os.stat(name)
            found.append((status.st_mtime_ns, status.st_size))
    return found


def _processor_time() -> float:
    times = os.times()
    return time.thread_time() + times.children_user + times.children_system
