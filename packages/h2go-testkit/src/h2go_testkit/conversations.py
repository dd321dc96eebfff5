"""Whole conversations, generated and by hand, and the part of one that every format must keep."""

import struct
import zlib
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from typing import Any

from hypothesis import strategies as st

from h2go_core.model import (
    Compaction,
    Context,
    Json,
    Kind,
    Media,
    Reasoning,
    Reply,
    Result,
    Session,
    Text,
    ToolCall,
    Turn,
)
from h2go_core.tools import NEUTRAL
from h2go_core.transcript import markers

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
_PIXEL = (
    "89504e470d0a1a0a0000000d4948445200000001000000010802000000907753de"
    "0000000c49444154789c63f8cfc0000003010100c9fe92ef0000000049454e44ae426082"
)
PNG = Media("image/png", b64encode(bytes.fromhex(_PIXEL)).decode())


def picture(width: int, height: int) -> Media:
    """A black PNG."""
    header, rows = struct.pack(">IIB4x", width, height, 1), bytes(((width + 7) // 8 + 1) * height)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return Media("image/png", b64encode(b"\x89PNG\r\n\x1a\n" + body).decode())


def document(pages: int, is_compressed: bool = False) -> Media:
    """The objects of a PDF of blank pages, plain or in a compressed stream."""
    objects = b"<</Type/Pages/Count %d>>\n" % pages + b"<</Type /Page/Parent 2 0 R>>\n" * pages
    if is_compressed:
        objects = b"<</Type/ObjStm/Filter/FlateDecode>>stream\r\n%b\nendstream\n" % zlib.compress(objects)
    return Media("application/pdf", b64encode(b"%PDF-1.5\n1 0 obj\n" + objects + b"endobj\n%%EOF").decode(), "a.pdf")


def call(kind: Kind, arguments: Json, output: str = "ok", *, id: str = "call_1", **fields: Any) -> ToolCall:
    """A call as a harness unknown to the target would have made it."""
    name = NEUTRAL[kind][0] if kind != "other" else "Frobnicate"
    fields.setdefault("result", Result(output))
    return ToolCall(id, name, arguments, kind, {} if kind == "other" else arguments, **fields)


def turn(prompt: str, *parts: str | Reasoning | ToolCall, minute: int = 0) -> Turn:
    """A prompt, and a reply for each part."""
    time = START + timedelta(minutes=minute)
    return Turn([Text(prompt)], [Reply([Text(p) if isinstance(p, str) else p], time) for p in parts], time)


def session(*turns: Turn, directory: object = "/srv/demo/shop", title: str = "Fix the cart") -> Session:
    return Session(list(turns), title, str(directory), START, START, "elsewhere", "original")


def showcase(directory: object = "/srv/demo/shop") -> Session:
    """One of everything that a copy carries."""
    path = f"{directory}/cart.py"
    child = session(turn("Review cart.py", call("read", {"path": path}, "total = 1", id="c0"), "It is sound."))
    todos = [{"content": "Fix the total", "status": "completed"}, {"content": "Ship it", "status": "pending"}]
    first = turn(
        "Why is the total wrong?",
        Reasoning("The tests will tell."),
        call("shell", {"command": "pytest -q"}, "1 failed: total-is-off", id="c1"),
        call("read", {"path": path}, "total = 0", id="c2"),
        call("edit", {"path": path, "old": "total = 0", "new": "total = 1"}, id="c3"),
        call("write", {"path": f"{directory}/NOTES.md", "content": "Fixed.\n"}, id="c4"),
        call("search", {"pattern": "total"}, "cart.py:1", id="c5"),
        call("todo", {"todos": todos}, id="c6"),
        "The total started at zero.",
    )
    first.prompt.append(PNG)
    second = turn(
        "Have it reviewed",
        call("task", {"prompt": "Review cart.py", "description": "Review"}, "It is sound.", id="c7", child=child),
        call("mcp", {"server": "shop", "tool": "price", "input": {"sku": "a1"}}, "price-is-42", id="c8"),
        call("other", {"level": 3}, "frobnicated", id="c9"),
        "The reviewer agrees.",
        minute=5,
    )
    return session(first, second, directory=directory)


_AWKWARD = [
    "é",
    "设置",
    "🚀",
    "\u2028",
    "\n",
    "\r\n",
    "\t",
    '"',
    "\\",
    "\x00",
    "\x1b[31m",
    "<b>",
    "```",
    "$(x)",
    " ",
    "x",
]
texts = st.builds("{}{}".format, st.sampled_from("abcd"), st.lists(st.sampled_from(_AWKWARD), max_size=4).map("".join))
_any_texts = texts | st.sampled_from(["", " \n"])
_paths = st.sampled_from(["/srv/demo/shop/cart.py", "/srv/demo/shop/my café.md"])
_statuses = st.sampled_from(["pending", "in_progress", "completed"])
_option = st.fixed_dictionaries({"label": texts, "description": texts})
_question = st.fixed_dictionaries(
    {"question": texts, "header": texts, "options": st.lists(_option, min_size=2, max_size=2)}
)
_patch = (
    "*** Begin Patch\n*** Update File: /srv/demo/shop/cart.py\n@@\n a\n-b\n+c\n"
    "*** Add File: /srv/demo/shop/new.py\n+d\n*** End Patch"
)
_ARGUMENTS: dict[Kind, dict[str, st.SearchStrategy[Any]]] = {
    "shell": {"command": texts},
    "read": {"path": _paths},
    "edit": {"path": _paths, "old": texts, "new": texts},
    "write": {"path": _paths, "content": texts},
    "patch": {"patch": st.just(_patch)},
    "search": {"pattern": texts},
    "glob": {"pattern": texts},
    "fetch": {"url": st.just("https://example.com/a")},
    "web_search": {"query": texts},
    "todo": {"todos": st.lists(st.fixed_dictionaries({"content": texts, "status": _statuses}), max_size=2)},
    "task": {"prompt": texts, "description": texts},
    "task_output": {"task_id": st.just("bg_1")},
    "question": {"questions": st.lists(_question, min_size=1, max_size=1)},
    "skill": {"name": st.just("release")},
    "mcp": {"server": st.just("shop"), "tool": st.just("get_price"), "input": st.fixed_dictionaries({"sku": texts})},
    "other": {"anything": texts | st.integers() | st.lists(st.none(), max_size=1)},
}
_times = st.none() | st.integers(-1000, 10**9).map(lambda seconds: START + timedelta(seconds=seconds))
_results = st.none() | st.builds(Result, _any_texts, st.booleans(), st.lists(st.just(PNG), max_size=1))
_ids = st.sampled_from(["toolu_01", "call_2", "call_3", "", "a b.c:d", "x" * 80, "y" * 41, "call_20"])


@st.composite
def _calls(draw: st.DrawFn, depth: int) -> ToolCall:
    kind = draw(st.sampled_from(list(_ARGUMENTS)))
    child = draw(st.none() | sessions(depth - 1, 2)) if kind == "task" and depth else None
    arguments = draw(st.fixed_dictionaries(_ARGUMENTS[kind]))
    return call(kind, arguments, id=draw(_ids), result=draw(_results), child=child)


def turns(depth: int = 1) -> st.SearchStrategy[Turn]:
    contexts = st.builds(Context, texts, st.booleans())
    parts = st.builds(Text, _any_texts) | st.builds(Reasoning, _any_texts) | _calls(depth)
    replies = st.builds(Reply, st.lists(parts, min_size=1, max_size=4), _times, st.sampled_from(["", "gpt-5"]))
    others = contexts | st.builds(Compaction, _any_texts, _times)
    steps = st.integers(0, 5).flatmap(lambda roll: others if roll == 5 else replies)
    prompt = st.lists(st.builds(Text, _any_texts) | st.just(PNG) | contexts, max_size=3)
    return st.builds(Turn, prompt, st.lists(steps, max_size=4), _times, st.sampled_from(["", "", "Limit reached"]))


@st.composite
def sessions(draw: st.DrawFn, depth: int = 1, most_turns: int = 3) -> Session:
    """Any history, also such as no API would take: blank text, unanswered calls, repeated ids, times to come."""
    drawn = draw(st.lists(turns(depth), min_size=1, max_size=most_turns))
    drawn[-1].prompt.append(Text(draw(texts)))
    return session(*drawn, title=draw(texts))


def essence(session: Session) -> list[Any]:
    """All content in order, without h2go's own notes and what a format may regroup. Comparable with `==`."""
    return [_turn(turn) for turn in session.turns]


def _turn(turn: Turn) -> Json:
    typed = [part.text for part in turn.prompt if isinstance(part, Text) and not markers.is_note(part.text)]
    parts = [part for step in turn.steps for part in (step.parts if isinstance(step, Reply) else [step])]
    return {
        "request": "\n\n".join(typed),
        "media": [(part.mime, part.data) for part in turn.prompt if isinstance(part, Media)],
        "context": [kept for part in turn.prompt if isinstance(part, Context) and (kept := _part(part))],
        "steps": [kept for part in parts if (kept := _part(part))],
    }


def _part(part: Text | Reasoning | ToolCall | Context | Compaction) -> Any:
    if isinstance(part, ToolCall):
        result = part.result if part.result and part.result.output != markers.NO_RESULT else None
        output = result and ("" if markers.is_note(result.output) else result.output)
        outcome = result and (output, result.is_error, [(media.mime, media.data) for media in result.media])
        return part.kind, part.name, part.arguments or part.input, outcome, part.child and essence(part.child)
    text = part.summary if isinstance(part, Compaction) else markers.unframe(part.text) or part.text
    is_dropped = markers.is_note(text) or (isinstance(part, Context) and part.ambient)
    return None if is_dropped else (type(part).__name__, text)
