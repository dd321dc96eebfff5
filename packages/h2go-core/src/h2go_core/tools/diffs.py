"""Diff hunks for the harnesses' screens. A change's place in its file is not known, so lines count from 1."""

from collections.abc import Iterable

from msgspec import Struct

from h2go_core.model import ToolCall
from h2go_core.tools.patches import signed


class Hunk(Struct, gc=False):
    body: str
    """Its lines, each after a line break and a " ", "+" or "-"."""
    added: int
    removed: int
    kept: int = 0

    @classmethod
    def of_edit(cls, old: str, new: str) -> "Hunk":
        old, new = signed("-", old.removesuffix("\n")), signed("+", new.removesuffix("\n"))
        return cls(old + new, new.count("\n"), old.count("\n"))

    @classmethod
    def of_patch(cls, body: str) -> "Hunk":
        """Headers, such as `@@`, are passed over."""
        added, removed = body.count("\n+"), body.count("\n-")
        if added + removed == body.count("\n"):
            return cls(body, added, removed)
        lines = [f"\n{line or ' '}" for line in body.split("\n")[1:] if line[:1] in " +-"]
        return cls("".join(lines), added, removed, len(lines) - added - removed)

    @property
    def sizes(self) -> tuple[int, int]:
        """How many lines it covers before and after the change."""
        return self.kept + self.removed, self.kept + self.added


def unified(hunks: Iterable[Hunk]) -> str:
    text, old, new = [], 1, 1
    for hunk in hunks:
        before, after = hunk.sizes
        text.append(f"@@ -{old},{before} +{new},{after} @@{hunk.body}\n")
        old, new = old + before, new + after
    return "".join(text)


def of_call(call: ToolCall) -> str:
    """What an edit or a write changed, as a unified diff with its header. Empty for other calls, and if it failed."""
    if call.kind not in ("edit", "write") or call.result is None or call.result.is_error:
        return ""
    given = call.arguments
    hunk = Hunk.of_edit(given["old"], given["new"]) if call.kind == "edit" else Hunk.of_edit("", given["content"])
    name = " ".join(given["path"].splitlines())
    return f"--- {name}\n+++ {name}\n{unified([hunk])}"
