"""The harness's process. It shares h2go's terminal and process group, so keys, resizes and job control reach it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any

import psutil

from h2go_core.processes import ending, programs
from h2go_core.relay import leftovers, terminal
from h2go_core.relay.launch import Launch


class Child:
    """Use it as a context. On the way out the program is closed if it still runs, and the terminal is put right."""

    def __init__(
        self, launch: Launch, command: Sequence[str], variables: Mapping[str, str], reads_errors: bool, is_shared: bool
    ) -> None:
        """`is_shared` says that the program may start a server which other windows use, and which must stay."""
        self._launch, self._command, self._variables = launch, command, variables
        self._reads_errors, self._is_shared = reads_errors, is_shared
        self.is_cancelled = False
        """Whether h2go was told to end. The program has been told too."""
        self._was_closed = self._was_continued = False
        self._pending: list[int] = []

    def __enter__(self) -> "Child":
        launch = self._launch
        streams: dict[str, Any] = {}
        with ExitStack() as stack:
            stack.enter_context(self._signals())
            if launch.is_unattended:
                (prompt := launch.folder / "prompt").write_bytes(launch.prompt.encode(errors="replace"))
                streams["stdin"] = stack.enter_context(prompt.open("rb"))
                streams["stdout"] = stack.enter_context(launch.output.open("wb"))
            else:
                # Keys that were meant for a closed program must not answer the next one's questions.
                stack.enter_context(terminal.kept(lambda: self._was_closed))
            if launch.is_unattended or self._reads_errors:
                streams["stderr"] = stack.enter_context(launch.errors.open("wb"))
            line = programs.command_line(self._command, self._variables, launch.directory)
            self._process = subprocess.Popen(line, cwd=launch.directory, env=self._variables, **streams)
            launch.pid = self._process.pid
            guard = stack.enter_context(ExitStack())  # It stays until the program has been closed.
            stack.callback(self._close)
            guard.enter_context(leftovers.guarded(launch, self._is_shared))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    @property
    def status(self) -> int | None:
        """As a shell gives it. None while it runs, and if h2go closed it."""
        code = self._process.poll()
        return None if code is None or self._was_closed else code if code >= 0 else 128 - code

    def attend(self) -> None:
        """Pass on what h2go was told, and stop along with a program that has stopped only itself on Ctrl-Z."""
        while self._pending:
            self._process.send_signal(self._pending.pop())
        if sys.platform == "win32" or self._launch.is_unattended:
            return
        was_continued, self._was_continued = self._was_continued, False
        with suppress(psutil.Error):
            if not was_continued and psutil.Process(self._process.pid).status() == psutil.STATUS_STOPPED:
                os.kill(os.getpid(), signal.SIGTSTP)  # The shell's `fg` continues the whole group.

    def end_leftovers(self, tree: Sequence[psutil.Process] = ()) -> None:
        left = leftovers.find(str(self._launch.folder), tree, leftovers.own_session(), self._is_shared)
        ending.stop(ending.wait(left, 0.3))

    def _close(self) -> None:
        """Ask the program to end, as a logout would. Unless it ended well by itself, clear up after it."""
        self._was_closed = self._process.poll() is None
        tree = self._launch.processes() if self._was_closed else []
        ending.stop(tree[:1])  # The program goes first, so that it can store its session and stop its own tools.
        self._process.wait()
        if self.status != 0 or self.is_cancelled:
            self.end_leftovers([process for process in tree if process.is_running()])
        if self.status != 0 and not self._launch.is_unattended:
            terminal.reset()

    @contextmanager
    def _signals(self) -> Iterator[None]:
        """A handler, unlike ignoring a signal, is not inherited. What the caller ignores, as under nohup, stays so."""
        names = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGCONT")
        numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
        is_main = threading.current_thread() is threading.main_thread()
        handled = [number for number in numbers if is_main and signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._on_signal) for number in handled}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        name = signal.Signals(number).name
        if name == "SIGCONT":
            self._was_continued = True
        elif name in ("SIGTERM", "SIGHUP") or self._launch.is_unattended:
            self.is_cancelled = True
            self._pending.append(signal.SIGTERM if sys.platform == "win32" else number)
