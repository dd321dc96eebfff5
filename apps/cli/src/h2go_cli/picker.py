"""Choosing a session by typing a few letters of it, with a look at its last exchange."""

import sys
import textwrap
from collections.abc import Sequence
from functools import partial
from threading import Event, Thread

import click
from prompt_toolkit import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import BufferControl, FormattedTextControl, HSplit, Layout, VSplit, Window
from prompt_toolkit.output import create_output

from h2go_cli import layout
from h2go_core.convert.conversations import Conversation
from h2go_core.errors import H2goError
from h2go_core.hub import Hub
from h2go_core.model import Text
from h2go_core.search.words import fold
from h2go_core.store import Summary
from h2go_core.text import secrets
from h2go_core.text.sanitising import one_line, printable

_PROMPT_LINES, _ANSWER_LINES = 2, 5
_MOVES = {"up": -1, "c-p": -1, "s-tab": -1, "down": 1, "c-n": 1, "tab": 1, "pageup": -10, "pagedown": 10}


def pick(hub: Hub, conversations: Sequence[Conversation], heading: str = "") -> Conversation:
    """Raises click.Abort if the user cancels. It draws on standard error, so standard output may be a pipe."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.UsageError("--pick needs a terminal. Name a session instead; `h2go list` shows their ids.")
    chosen = _Picker(hub, conversations, heading).run()
    if chosen is None:
        raise click.Abort
    return conversations[chosen]


def rank(query: str, texts: Sequence[str]) -> list[int]:
    """Which folded texts hold the letters of every word in order: the least scattered first, else as they were."""
    words = fold(query).split()
    scored = []
    for number, text in enumerate(texts):
        gaps = [_gaps(word, text) for word in words]
        if -1 not in gaps:
            scored.append((sum(gaps), number))
    return [number for _, number in sorted(scored)]


def _gaps(word: str, text: str) -> int:
    """How many characters lie between the word's letters, or -1 if they are not all there."""
    if word in text:
        return 0
    end = -1
    for letter in word:
        if (end := text.find(letter, end + 1)) < 0:
            return -1
    start = end + 1
    for letter in reversed(word):  # Walking back finds the tightest match that ends there.
        start = text.rfind(letter, 0, start)
    return end + 1 - start - len(word)


class _Picker:
    def __init__(self, hub: Hub, conversations: Sequence[Conversation], heading: str) -> None:
        self._hub, self._conversations = hub, conversations
        self._summaries = summaries = [conversation.sessions[0] for conversation in conversations]
        self._trails = [layout.trail(conversation.trail, 3) for conversation in conversations]
        self._titles = [layout.title(summary.title) for summary in summaries]
        self._folders = [layout.folder(summary.directory) for summary in summaries]
        self._texts = [
            fold(f"{title} {trail} {folder}")
            for trail, title, folder in zip(self._trails, self._titles, self._folders, strict=True)
        ]
        self._shown = list(range(len(summaries)))
        self._cursor = self._top = 0
        self._exchanges: dict[int, tuple[str, str]] = {}
        self._wanted, self._is_wanted = 0, Event()
        query = Buffer(multiline=False, on_text_changed=self._filter)
        rows = [
            Window(FormattedTextControl(heading), height=1, style="bold"),
            VSplit([
                Window(FormattedTextControl("> "), width=2, style="bold ansicyan"),
                Window(BufferControl(query), height=1),
                Window(FormattedTextControl(self._count), dont_extend_width=True, style="dim"),
            ]),
            Window(FormattedTextControl(self._list), height=self._height),
            Window(char="─", height=1, style="dim"),
            Window(FormattedTextControl(self._preview)),
            Window(FormattedTextControl("Type to filter · ↑↓ move · Enter choose · Esc cancel"), height=1, style="dim"),
        ]  # fmt: skip
        self._app: Application[int | None] = Application(
            Layout(HSplit(rows)), key_bindings=self._keys(), full_screen=True, output=create_output(sys.stderr)
        )
        self._app.ttimeoutlen = 0.05  # How long Esc waits to be told from an arrow key.

    def run(self) -> int | None:
        # A large session takes a moment to read, and neither typing nor leaving should wait for it.
        Thread(target=self._read_exchanges, daemon=True).start()
        return self._app.run()

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        def move(event: KeyPressEvent, step: int) -> None:
            self._cursor = max(min(self._cursor + step, len(self._shown) - 1), 0)

        def accept(event: KeyPressEvent) -> None:
            if self._shown:
                event.app.exit(result=self._shown[self._cursor])

        for key, step in _MOVES.items():
            keys.add(key)(partial(move, step=step))
        keys.add("enter")(accept)
        for key in ("escape", "c-c", "c-d"):
            keys.add(key, eager=True)(lambda event: event.app.exit())
        return keys

    def _filter(self, query: Buffer) -> None:
        typed = query.text.strip()
        # Ids are so long that nearly any letters can be found in one, so only their start counts.
        ids = ([summary.id for summary in conversation.sessions] for conversation in self._conversations)
        by_id = [n for n, own in enumerate(ids) if len(typed) >= 4 and any(id.startswith(typed) for id in own)]
        self._shown = list(dict.fromkeys(by_id + rank(typed, self._texts)))
        self._cursor = 0

    def _count(self) -> str:
        return f"{len(self._shown)} of {len(self._summaries)} "

    def _height(self) -> int:
        return max(self._app.output.get_size().rows - _PROMPT_LINES - _ANSWER_LINES - 5, 3)

    def _list(self) -> StyleAndTextTuples:
        height, room = self._height(), self._app.output.get_size().columns
        self._top = min(max(self._top, self._cursor - height + 1), self._cursor)
        names = layout.widest(self._trails)
        folders = min(room // 4, 30)
        pieces: StyleAndTextTuples = []
        for row, number in enumerate(self._shown[self._top : self._top + height], self._top):
            summary, is_current = self._summaries[number], row == self._cursor
            cells = [
                ("", "▸ " if is_current else "  "),
                (f"ansi{layout.colour(self._hub, summary.harness)}", self._trails[number].ljust(names)),
                ("dim", f"{layout.age(summary.updated):>5}  "),
                ("", layout.pad(self._titles[number], max(room - names - folders - 11, 1))),
                ("dim", f"  {layout.pad(layout.clip_start(self._folders[number], folders), folders)}\n"),
            ]
            pieces += [("bg:ansicyan ansiblack" if is_current else style, text) for style, text in cells]
        return pieces or [("dim", "  No session matches.")]

    def _preview(self) -> StyleAndTextTuples:
        if not self._shown:
            return []
        number = self._shown[self._cursor]
        summary = self._summaries[number]
        pieces: StyleAndTextTuples = [("dim", f"{summary.harness}:{summary.id}\n")]
        if number not in self._exchanges:
            self._wanted = number
            self._is_wanted.set()
            return pieces
        room = max(self._app.output.get_size().columns - 8, 10)
        speakers = (("You", "ansicyan", _PROMPT_LINES), ("Agent", "ansigreen", _ANSWER_LINES))
        for (speaker, colour, most), text in zip(speakers, self._exchanges[number], strict=True):
            wrap_at = room if layout.width(text) < len(text) * 1.1 else room // 2
            for row, line in enumerate(textwrap.wrap(text, wrap_at, max_lines=most, placeholder="…")):
                pieces += [(f"bold {colour}", ("" if row else speaker).ljust(7)), ("", f"{line}\n")]
        return pieces

    def _read_exchanges(self) -> None:
        while self._is_wanted.wait():
            self._is_wanted.clear()
            if (number := self._wanted) not in self._exchanges:
                self._exchanges[number] = _last_exchange(self._hub, self._summaries[number])
                self._app.invalidate()


def _last_exchange(hub: Hub, summary: Summary) -> tuple[str, str]:
    try:
        turn = next((turn for turn in reversed(hub.load(summary).turns) if turn.request), None)
    except H2goError as error:
        return "", one_line(str(error))
    if turn is None:
        return "", ""
    said = [part.text for reply in turn.replies for part in reply.parts if isinstance(part, Text)]
    request, answer = (
        one_line(secrets.mask(printable(t)))[:2000] for t in (turn.request, said[-1] if said else turn.error)
    )
    return request, answer
