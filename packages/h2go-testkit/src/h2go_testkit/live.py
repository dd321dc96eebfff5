"""For tests of live messaging: waiting, a server to attach to, and a third party's harness."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.json import decode, encode

from h2go_core import Harness, Notices, Reply, Session, Text, Turn, clock, files
from h2go_core.live import Delivery, Messenger
from h2go_core.store import Entry, ReadOnlyStore, Summary

if TYPE_CHECKING:  # It imports pytest, which would slow down every process that loads the harness.
    from h2go_testkit.sandbox import Sandbox

T = TypeVar("T")


def until(condition: Callable[[], T | None], timeout: float = 90) -> T:
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.05)
    return found


class Served(NamedTuple):
    url: str
    process: "subprocess.Popen[bytes]"


def serve_opencode(sandbox: "Sandbox") -> Served:
    """Start the `opencode` on PATH as a server with a password, and name it in the environment."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", sandbox.root / f"serve-{port}.log"
    sandbox.set(OPENCODE_SERVER_URL=url, OPENCODE_SERVER_PASSWORD="open sesame")
    with open(log, "wb") as out:
        command = ["opencode", "serve", f"--port={port}"]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    until(lambda: url in log.read_text())
    return Served(url, process)


_AGENT = """
import os, subprocess, sys
text, sender = sys.stdin.buffer.read().decode(), ""
if text.startswith("[crossharness:"):
    sender, _, text = text.partition("\\n\\n")
if text.startswith("python:"):
    exec(text[7:])
else:
    sys.stdout.buffer.write(text.upper().encode())
"""


class ParrotStore(ReadOnlyStore):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def locations(self) -> list[str]:
        return [str(self.folder)]

    def scan(self, under: str | None = None, prefix: str = "") -> Iterator[Entry]:
        found = (file for file in files.entries(self.folder) if re.match(rf"(?!\.){re.escape(prefix)}", file.name))
        return (Entry.of_file(file.name, file.path) for file in found)

    def describe(self, entry: Entry) -> Summary:
        session = self.load(entry, Notices())
        return Summary("parrot", entry, session.title, session.directory, clock.now())

    def load(self, entry: Entry, notices: Notices) -> Session:
        return decode(Path(entry.path).read_bytes(), type=Session)

    def put(self, id: str, session: Session | None = None, age: float = 0) -> None:
        session = session or Session([Turn([Text("Hello")], [Reply([Text("HELLO")])])], f"About {id}")
        session.directory, session.harness, session.id = session.directory or os.getcwd(), "parrot", id
        with files.publish(self.folder / id) as file:
            file.write(encode(session))
        os.utime(self.folder / id, (time.time() - age,) * 2)


class ParrotMessenger(Messenger):
    """Its agent is a process that answers in capitals, or runs a message that starts with `python:`.

    Such a message finds the line that names its sender in `sender`, and the program's options in `sys.argv`.
    """

    session_variables = ("PARROT_CHAT",)
    read_only_arguments = ("--read-only",)

    def program(self) -> str:
        return sys.executable

    def create(self, directory: str, title: str) -> Summary:
        return self.reserve(directory, title)

    def send(self, chat: Summary, delivery: Delivery) -> str:
        if delivery.is_new:
            Parrot(self.harness.environment).store.put(chat.id, Session([], chat.title, chat.directory))
        done = self.run(["-Xutf8", "-c", _AGENT], chat, delivery)
        if done.code:
            raise done.failure("parrot")
        return done.output.decode().strip()


class Parrot(Harness):
    """The least that a harness needs to be listed, read and messaged."""

    name, title, program = "parrot", "Parrot", "parrot"
    is_writable = False

    @property
    def store(self) -> ParrotStore:
        return ParrotStore(self.environment.home / ".parrot")

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b'{"turns":')

    def decode(self, path: Path, notices: Notices) -> Session:
        return decode(path.read_bytes(), type=Session)

    def messenger(self) -> Messenger | None:
        return ParrotMessenger(self)


def install_parrot(sandbox: "Sandbox") -> ParrotStore:
    """Make it an installed harness for every Python process that the test starts."""
    package = sandbox.root / "site" / "parrot-1.dist-info"
    package.mkdir(parents=True)
    (package / "entry_points.txt").write_text(f"[h2go.harnesses]\nparrot = {__name__}:Parrot\n")
    sandbox.set(PYTHONPATH=package.parent)
    return Parrot().store
