"""A real terminal for a program under test, by way of a private tmux server."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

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

    def screen(self, colours: bool = False) -> str:
        """The visible text and what scrolled off."""
        return self._tmux("capture-pane", "-p", "-J", "-S", "-", *["-e"] * colours)

    def wait_for(self, *texts: str, timeout: float = 90) -> str:
        deadline = time.monotonic() + timeout
        while not all(text in (screen := self.screen()) for text in texts or ("",)):
            assert time.monotonic() < deadline, f"{texts} did not appear in:\n{self.screen().rstrip()}"
            time.sleep(0.1)
        return screen

    def type(self, text: str) -> None:
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys: str) -> None:
        """Keys by tmux's names: Enter, Down, C-t."""
        self._tmux("send-keys", *keys)

    def _tmux(self, *arguments: str) -> str:
        return self._sandbox.run("tmux", "-u", "-f", os.devnull, "-S", self._socket, *arguments).stdout
