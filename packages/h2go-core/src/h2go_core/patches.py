"""Between `*** Begin Patch` text and single edits, for harnesses that have only one of the two."""

import re

from h2go_core.model import Json, Kind

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
CONTINUED = "Part of the patch that ends below."
"""The result of each edit that a patch became, but for the last, which gets the patch's own."""


def from_edit(path: str, old: str, new: str) -> str:
    return _patch(f"*** Update File: {path}", "@@", _marked("-", old), _marked("+", new))


def from_write(path: str, content: str) -> str:
    return _patch(f"*** Add File: {path}", _marked("+", content.removesuffix("\n")))


def paths(patch: str) -> list[str]:
    return [path for _, path in _FILE.findall(patch)]


def sections(patch: str) -> list[tuple[str, str, list[str]]]:
    """Each file's verb (Add, Update or Delete), path and lines."""
    pieces = _FILE.split(patch.rstrip().removesuffix("*** End Patch"))[1:]
    return [(pieces[at], pieces[at + 1], pieces[at + 2].split("\n")[1:-1]) for at in range(0, len(pieces), 3)]


def to_edits(patch: str) -> list[tuple[Kind, Json]]:
    """The same change as writes and edits; none if it deletes or moves a file, which those cannot say."""
    calls: list[tuple[Kind, Json]] = []
    for verb, path, lines in sections(patch):
        if verb == "Delete" or any(line.startswith("*** Move to:") for line in lines):
            return []
        if verb == "Add":
            calls.append(("write", {"path": path, "content": "".join(f"{line[1:]}\n" for line in lines)}))
            continue
        hunks: list[list[str]] = [[]]
        for line in lines:
            if line.startswith("@@"):
                hunks.append([])
            elif line != "*** End of File":
                hunks[-1].append(line)
        calls += [("edit", {"path": path, "old": _side(h, "+"), "new": _side(h, "-")}) for h in hunks if h]
    return calls


def _side(hunk: list[str], other: str) -> str:
    return "\n".join(line[1:] for line in hunk if not line.startswith(other))


def _marked(sign: str, text: str) -> str:
    return sign + text.replace("\n", f"\n{sign}") if text else ""


def _patch(*lines: str) -> str:
    return "\n".join(filter(None, ("*** Begin Patch", *lines, "*** End Patch")))
