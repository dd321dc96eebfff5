"""Diff hunks for the harnesses' screens. A change's place in its file is not known, so lines count from 1."""

from msgspec import Struct

from h2go_core.model import ToolCall


class Hunk(Struct):
    body: str
    """Its lines, each after a line break and a " ", "+" or "-"."""

    @classmethod
    def of_edit(cls, old: str, new: str) -> "Hunk":
        return cls(_prefixed("\n-", old.removesuffix("\n")) + _prefixed("\n+", new.removesuffix("\n")))

    @classmethod
    def of_lines(cls, lines: list[str]) -> "Hunk":
        """From lines of a patch. Its headers, such as `@@`, are passed over."""
        return cls("".join([f"\n{line or ' '}" for line in lines if line[:1] in " +-"]))

    @property
    def added(self) -> int:
        return self.body.count("\n+")

    @property
    def removed(self) -> int:
        return self.body.count("\n-")

    @property
    def sizes(self) -> tuple[int, int]:
        """How many lines it covers before and after the change."""
        total = self.body.count("\n")
        return total - self.added, total - self.removed


def unified(hunks: list[Hunk]) -> str:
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


def _prefixed(start: str, text: str) -> str:
    return start + text.replace("\n", start) if text else ""
