"""Running a harness's program so that nothing of it is left behind, and starting one that is meant to stay."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread
from typing import IO, TypeVar

import psutil
from msgspec import Struct
from msgspec.json import Decoder

from h2go_core import files, jsonl
from h2go_core.files import folders
from h2go_core.live.delivery import CHAT_VARIABLE, TICK, Abandoned, Delivery, SendError
from h2go_core.processes import programs
from h2go_core.processes.ending import GRACE
from h2go_core.processes.ending import find as find
from h2go_core.processes.ending import stop as stop
from h2go_core.text.sanitising import printable
from h2go_core.text.secrets import mask

T = TypeVar("T")

# Harnesses end all descendants of an MCP server along with it, so what must stay is started by a short-lived launcher.
_LAUNCHER = """import subprocess, sys
command, alone = sys.argv[1:], {"start_new_session": True}
if sys.platform == "win32":  # With no console at all, its children would each open a window, whose closing ends them.
    command, alone = sys.argv[1], {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
print(subprocess.Popen(command, stdin=0, stdout=2, stderr=2, **alone).pid)"""


class Finished(programs.Finished):
    def events(self, kind: type[T]) -> list[T]:
        """The lines of its output that are JSON of this type."""
        return list(jsonl.decodable(Decoder(kind), self.output.split(b"\n")))

    def failure(self, program: str) -> SendError:
        how = f"was killed by signal {-self.code}" if self.code < 0 else f"exited with status {self.code}"
        return SendError(f"{program} {how} and gave no reply. {tail(self.errors)}".strip())


def tail(log: bytes, lines: int = 8) -> str:
    text = mask(printable(log[-8000:].decode(errors="replace")))
    return "\n".join(text[-2000:].strip().splitlines()[-lines:])


def workplace(directory: str) -> str:
    """A chat's folder, in which its agent must run: anywhere else its tools would work on the wrong files."""
    if not (directory and os.path.isdir(found := folders.on_disk(directory))):
        raise SendError(f"The chat's folder {directory or '(none)'} does not exist. Restore it, or transfer the chat.")
    return found


def run(command: Sequence[str], directory: str, delivery: Delivery, transport: str, text: str = "") -> Finished:
    """Hand the message (or `text` in its place) to a program on standard input, and wait for the program's end.

    If the delivery is abandoned, the program is stopped with all that it started.
    """
    directory = workplace(directory)
    variables = {**delivery.variables, "PWD": directory, CHAT_VARIABLE: delivery.chat}
    # Files, because a pipe would stay open for as long as any background job of the agent lives.
    with TemporaryFile() as message, TemporaryFile() as output, TemporaryFile() as errors:
        _fill(message, (text or delivery.text).encode())
        delivery.hand_over(transport)
        try:
            child = subprocess.Popen(
                programs.command_line(command, variables, directory), stdin=message, stdout=output, stderr=errors,
                cwd=directory, env=variables, start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            delivery.transport = ""
            raise SendError(f"Cannot start {command[0]}: {error.strerror}.") from error
        try:
            while child.poll() is None:
                delivery.pause(seconds=TICK / 5)
        except Abandoned:
            delivery.stopped()
            raise
        finally:
            if child.poll() != 0:
                _stop_tree(child)
        output.seek(0)
        errors.seek(0)
        return Finished(child.returncode, output.read(), errors.read())


class Dialogue:
    """A program that is spoken to in lines, on its standard input and output."""

    def __init__(self, child: subprocess.Popen[bytes], errors: IO[bytes], delivery: Delivery) -> None:
        self._child, self._errors, self._delivery = child, errors, delivery
        self._said: SimpleQueue[bytes] = SimpleQueue()
        self._heard: SimpleQueue[bytes] = SimpleQueue()
        for work in (self._speak, self._listen):  # Pipes block, and every wait must be one that can be cancelled.
            Thread(target=work, daemon=True).start()

    def say(self, line: bytes) -> None:
        """An empty line closes its input."""
        self._said.put(line)

    def hear(self, program: str) -> bytes:
        """Its next line. Raises SendError if it has ended."""
        while True:
            self._delivery.check()
            try:
                if line := self._heard.get(timeout=TICK):
                    return line
            except Empty:
                if self._child.poll() is None:
                    continue
            while self._child.poll() is None:
                self._delivery.pause()
            self._errors.seek(0)
            raise Finished(self._child.returncode, b"", self._errors.read()).failure(program)

    def _speak(self) -> None:
        assert self._child.stdin
        with suppress(OSError), self._child.stdin as pipe:
            for line in iter(self._said.get, b""):
                pipe.write(line + b"\n")
                pipe.flush()

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as pipe:
            for line in pipe:
                self._heard.put(line)
        self._heard.put(b"")


@contextmanager
def dialogue(command: Sequence[str], directory: str, delivery: Delivery) -> Iterator[Dialogue]:
    """For a program that must be answered during its turn. The caller calls `delivery.hand_over`.

    Afterwards its input is closed and it gets a moment to save the session. Then all that is left of it is stopped.
    """
    directory = workplace(directory)
    variables = {**delivery.variables, "PWD": directory, CHAT_VARIABLE: delivery.chat}
    with TemporaryFile() as errors:
        delivery.check()
        try:
            child = subprocess.Popen(
                programs.command_line(command, variables, directory), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=errors, cwd=directory, env=variables, start_new_session=True,
            )  # fmt: skip
        except OSError as error:
            raise SendError(f"Cannot start {command[0]}: {error.strerror}.") from error
        talk, grace = Dialogue(child, errors, delivery), GRACE
        try:
            yield talk
        except Abandoned:
            grace = 0
            if delivery.transport:
                delivery.stopped()
            raise
        finally:
            talk.say(b"")
            with suppress(subprocess.TimeoutExpired):
                child.wait(grace)
            if child.poll() != 0:
                _stop_tree(child)


def version(program: str, variables: Mapping[str, str]) -> str:
    """What `--version` says; empty if the program does not run."""
    done = programs.run([program, "--version"], variables)
    number = re.search(rb"\d+\.\d+(?:[\w.+-]*\w)?", done.output)
    return number[0].decode() if number and not done.code else ""


def detach(command: Sequence[str], variables: Mapping[str, str], log: Path, input: bytes = b"") -> int:
    """Start a program that outlives this one, with its output in `log`, and return its pid."""
    files.make_folder(log.parent)
    with TemporaryFile() as given, open(log, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as out:
        _fill(given, input)
        line = programs.command_line(command, variables)
        launch = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *([line] if isinstance(line, str) else line)]
        done = subprocess.run(launch, stdin=given, stdout=subprocess.PIPE, stderr=out, env=variables, cwd=log.parent)
    if done.returncode:
        raise SendError(f"Cannot start {command[0]}: {tail(log.read_bytes(), 1)}")
    return int(done.stdout)


class Identity(Struct, frozen=True):
    """A pid with its start time, which tells it from a later process that reuses the pid."""

    pid: int
    started: float

    @classmethod
    def of(cls, pid: int) -> "Identity":
        process = find(pid)
        return cls(pid, process.create_time() if process else 0.0)

    @property
    def is_alive(self) -> bool:
        started = Identity.of(self.pid).started
        return bool(started) and abs(started - self.started) < 5  # Start times shift when the clock is set.


def _stop_tree(child: subprocess.Popen[bytes]) -> None:
    # Agents give their commands process groups of their own, so the group alone would miss those.
    if child.returncode is None and (parent := find(child.pid)):
        with suppress(psutil.Error):
            stop([parent, *parent.children(recursive=True)])
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _fill(file: IO[bytes], data: bytes) -> None:
    file.write(data)
    file.flush()
    file.seek(0)
