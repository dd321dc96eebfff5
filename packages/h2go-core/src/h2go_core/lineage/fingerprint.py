"""Telling turns apart by a hash of what every format keeps."""

from binascii import crc32
from collections.abc import Iterable

from h2go_core import marks
from h2go_core.model import Reply, Text, ToolCall, Turn

PROMPT_BYTES = 4
"""A fingerprint starts with a hash of the prompt alone, to tell a turn that went on from one that was replaced."""
SIZE = 12


def fingerprints(turns: Iterable[Turn]) -> list[bytes]:
    return [_fingerprint(turn) for turn in turns]


def split(joined: bytes) -> list[bytes]:
    return [joined[at : at + SIZE] for at in range(0, len(joined), SIZE)]


def common(left: list[bytes], right: list[bytes]) -> int:
    """How many leading turns are the same."""
    return next((at for at, (a, b) in enumerate(zip(left, right, strict=False)) if a != b), min(len(left), len(right)))


def _fingerprint(turn: Turn) -> bytes:
    typed = [part.text for part in turn.prompt if type(part) is Text]
    said = []
    for step in turn.steps:
        for part in step.parts if type(step) is Reply else ():
            if type(part) is Text:
                said.append(part.text)
            elif type(part) is ToolCall:
                said.append("\0answered" if part.result and part.result.output != marks.NO_RESULT else "\0called")
    request, answer = _squeezed(typed), _squeezed(said)
    # Only turns at the same place in one conversation are compared, and nothing rests on this against a forger.
    return (crc32(request) << 64 | crc32(answer) << 32 | (len(request) + len(answer)) & 0xFFFFFFFF).to_bytes(SIZE)


def _squeezed(texts: list[str]) -> bytes:
    """Formats join and trim texts differently, so white space does not count."""
    text = "".join([text for text in texts if not marks.is_note(text)])
    return text.encode(errors="replace").translate(None, b" \t\r\n")
