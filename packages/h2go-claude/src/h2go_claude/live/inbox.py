"""The inbox of an open session. Its socket answers nothing, so the reply is read from the transcript."""

import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from msgspec import Struct
from msgspec.json import Decoder

from h2go_claude.codec.records import INTERRUPTION
from h2go_claude.store import running
from h2go_core import clock, jsonl
from h2go_core.live import Delivery, SendError
from h2go_core.live.delivery import Abandoned

BUSY = ("busy", "waiting")
MAX_LINE = 1 << 20
"""The inbox drops a longer line without a word."""
QUIET_SECONDS = 1.0
"""Seconds that an idle session is given to write the rest of its turn."""
PICK_UP_SECONDS = 20.0
"""Seconds after which an idle session that has not begun on the message is taken to be holding it."""


class _Block(Struct):
    type: str
    text: str = ""


class _Message(Struct):
    id: str = ""
    content: str | list[_Block] = ""

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "\n\n".join(b.text for b in self.content if b.text)


class _Origin(Struct, rename="camel"):
    kind: str = ""
    verified_peer_pid: int = 0


class _Attachment(Struct):
    """A message that arrives during a tool call is recorded as one."""

    prompt: str | list[_Block] = ""
    origin: _Origin | None = None


class _Row(Struct, rename="camel"):
    type: str
    sent_at_ms: float = 0
    subtype: str = ""
    message: _Message | None = None
    origin: _Origin | None = None
    attachment: _Attachment | None = None
    is_sidechain: bool = False
    is_api_error_message: bool = False


class _Turn:
    """Follows the rows that the message causes."""

    def __init__(self, text: str) -> None:
        self._text, self._sent = text.strip(), clock.millis(None) - 1
        self.begun = self.ended = self.answered = False
        self.reply = self.error = self._response = ""

    def add(self, row: _Row) -> None:
        if self.ended or row.is_sidechain:
            return
        if not self.begun:
            self.begun = self._is_the_message(row)
        elif row.type == "assistant" and row.message:
            self.answered = True
            self.error = row.message.text if row.is_api_error_message else ""
            earlier = self.reply if row.message.id == self._response else ""
            self.reply, self._response = "\n\n".join(filter(None, [earlier, row.message.text])), row.message.id
        elif row.type == "user" and row.message and row.message.text.startswith(INTERRUPTION):
            self.ended, self.error = True, "its user interrupted it."
        elif row.subtype == "turn_duration" or (row.type == "user" and row.origin and self.answered):
            self.ended = True

    def _is_the_message(self, row: _Row) -> bool:
        """The row gets a new id, so it is known by its text or, should that be escaped, by its sender and time."""
        origin, message = row.origin, row.message
        if row.attachment:
            origin, message = row.attachment.origin, _Message(content=row.attachment.prompt)
        if not (origin and message and origin.kind == "peer"):
            return False
        return self._text in message.text or (origin.verified_peer_pid == os.getpid() and row.sent_at_ms >= self._sent)


def send(root: Path, process: running.Process, transcript: str, delivery: Delivery) -> str:
    turn = _Turn(delivery.text)
    with open(transcript, "rb") as file:
        file.seek(0, os.SEEK_END)
        _post(process, delivery)
        try:
            _follow(root, process, file, turn, delivery)
        except Abandoned:
            delivery.unattended = True
            delivery.note("The session is open in its user's window, so its turn was not stopped and may yet answer.")
            raise
    if turn.error:
        raise SendError(f"Claude Code's turn failed: {turn.error}")
    return turn.reply


def _post(process: running.Process, delivery: Delivery) -> None:
    unreachable = f"The session is open in Claude Code (pid {process.pid}), but its inbox cannot be reached"
    advice = "Close the session there and send again, or type the message into it."
    if not process.inbox or not hasattr(socket, "AF_UNIX"):
        raise SendError(f"{unreachable}. {advice}")
    text = delivery.text
    if delivery.sender:  # The window then shows that name. The model is told "another Claude session" all the same.
        text = f'<cross-session-message from-name="{delivery.sender}">\n{text}\n</cross-session-message>'
    # "later" holds the message back if the user starts a turn in this same instant.
    line = {"type": "user", "priority": "later", "message": {"role": "user", "content": text}}
    if len(data := jsonl.encode(line) + b"\n") > MAX_LINE:
        raise SendError("The inbox of an open session takes at most 1 MiB. Save the text, and send the file's path.")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(min(10, delivery.timeout))
        try:
            connection.connect(process.inbox)
        except OSError as error:
            raise SendError(f"{unreachable} ({error}). {advice}") from error
        delivery.hand_over("inbox")
        connection.sendall(data)


def _follow(root: Path, process: running.Process, file: IO[bytes], turn: _Turn, delivery: Delivery) -> None:
    decoder, last_sign = Decoder(_Row), time.monotonic()
    while True:
        now = next((p for p in running.processes(root, process.session_id) if p.pid == process.pid), None)
        for row in jsonl.decodable(decoder, _whole_lines(file)):
            turn.add(row)
            last_sign = time.monotonic()
        if turn.ended:
            return
        if now is None:
            raise SendError("The session was closed before its turn ended.")
        if now.status in BUSY:
            last_sign = time.monotonic()
        if now.status == "waiting":
            delivery.note("The session asked its user something, such as a permission, in its own window.")
        quiet = time.monotonic() - last_sign
        if turn.answered and quiet > QUIET_SECONDS:
            return
        if quiet > PICK_UP_SECONDS:
            delivery.unattended = True
            raise SendError(
                "The open session did not take the message up. It may be holding it for its user's approval: "
                "see its window, and Claude Code's setting crossSessionInbound."
            )
        delivery.pause()


def _whole_lines(file: IO[bytes]) -> Iterator[bytes]:
    while (line := file.readline()).endswith(b"\n"):
        yield line
    file.seek(-len(line), os.SEEK_CUR)
