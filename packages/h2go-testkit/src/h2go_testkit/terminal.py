"""A real terminal for a program under test, by way of a private tmux server."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from h2go_testkit.sandbox import Sandbox


class Terminal:
    def __init__(
        self,
        sandbox: Sandbox,
        command: Sequence[str],
        directory: Path | None = None,
        size: tuple[int, int] = (160, 100),
    ) -> None:
        self._sandbox = sandbox
        self._socket = sandbox.root / f"tmux-{os.urandom(3).hex()}"
        where = ("-x", str(size[0]), "-y", str(size[1]), "-c", str(directory or sandbox.project))
        # The last screen must outlive the program, and `env` keeps tmux from passing one word to a shell.
        self._tmux("set", "-g", "remain-on-exit", "on", ";", "new-session", "-d", *where, "env", *command)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *exception: object) -> None:
        self._tmux("kill-server")

    def screen(self, colours: bool = False, history: bool = True) -> str:
        """The visible text and what scrolled off."""
        return self._tmux("capture-pane", "-p", "-J", *["-S", "-"] * history, *["-e"] * colours)

    def wait_for(self, *texts: str, timeout: float = 90) -> str:
        deadline = time.monotonic() + timeout
        while not all(text in (screen := self.screen()) for text in texts or ("",)):
            assert time.monotonic() < deadline, f"{texts} did not appear in:\n{self.screen().rstrip()}"
            time.sleep(0.1)
        return screen

    def wait_until(self, condition: Callable[[], object], timeout: float = 90) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"the condition was never met. The screen:\n{self.screen().rstrip()}"
            time.sleep(0.1)

    def state(self, name: str) -> str:
        """One of tmux's variables, such as `pane_pid` or `alternate_on`."""
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def commands(self) -> list[list[str]]:
        """The command line of each process that the terminal's program has started."""
        found = []
        for process in psutil.Process(int(self.state("pane_pid"))).children(recursive=True):
            with suppress(psutil.Error):
                found.append(process.cmdline())
        return found

    def submit(self, text: str) -> None:
        """Type a line. An Enter that came at once would be taken for part of a paste."""
        self.type(text)
        self.wait_for(text)
        time.sleep(0.3)
        self.press("Enter")

    def resize(self, columns: int, rows: int) -> None:
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def type(self, text: str) -> None:
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys: str) -> None:
        """Keys by tmux's names: Enter, Down, C-t."""
        self._tmux("send-keys", *keys)

    def _tmux(self, *arguments: str) -> str:
        return self._sandbox.run("tmux", "-u", "-f", os.devnull, "-S", self._socket, *arguments).stdout
