"""Converting between `*** Begin Patch` text and single edits, for harnesses that have only one of the two."""

from h2go_core.model import Json, Kind

CONTINUED = "Part of the patch that ends below."
"""The result of each edit that a patch became, but for the last, which gets the patch's own."""


def from_edit(path: str, old: str, new: str) -> str:
    return from_edits(path, [(old, new)])


def from_edits(path: str, edits: list[tuple[str, str]]) -> str:
    """From the old and new text of each change to one file."""
    lines = (line for old, new in edits for line in ("@@", _prefixed("-", old), _prefixed("+", new)))
    return _patch(f"*** Update File: {path}", *lines)


def from_write(path: str, content: str) -> str:
    return _patch(f"*** Add File: {path}", _prefixed("+", content.removesuffix("\n")))


def paths(patch: str) -> list[str]:
    return [path for _, path, _ in _files(patch)]


def sections(patch: str) -> list[tuple[str, str, list[str]]]:
    """Each file's verb (Add, Update or Delete), path and lines."""
    return [(verb, path, body.split("\n") if body else []) for verb, path, body in _files(patch)]


def _files(patch: str) -> list[tuple[str, str, str]]:
    found: list[tuple[str, str, str]] = []
    for piece in f"\n{patch}".rstrip().removesuffix("\n*** End Patch").split("\n*** ")[1:]:
        header, _, body = piece.partition("\n")
        verb, _, path = header.partition(" File: ")
        if path and verb in ("Add", "Update", "Delete"):
            found.append((verb, path, body))
        elif found:  # Such as `*** Move to:`, which belongs to the file above it.
            verb, path, body = found.pop()
            found.append((verb, path, f"{body}\n*** {piece}".removeprefix("\n")))
    return found


def to_edits(patch: str) -> list[tuple[Kind, Json]]:
    """The same change as writes and edits; none if it deletes or moves a file, which those cannot do."""
    calls: list[tuple[Kind, Json]] = []
    for verb, path, lines in sections(patch):
        if verb == "Delete" or any(line.startswith("*** Move to:") for line in lines):
            return []
        if verb == "Add":
            calls.append(("write", {"path": path, "content": "".join(f"{line[1:]}\n" for line in lines)}))
            continue
        calls += [("edit", {"path": path, "old": _without(h, "+"), "new": _without(h, "-")}) for h in hunks(lines)]
    return calls


def hunks(lines: list[str]) -> list[list[str]]:
    """The lines of one file's update, split at each `@@`."""
    found: list[list[str]] = [[]]
    for line in lines:
        if line.startswith("@@"):
            found.append([])
        elif line != "*** End of File":
            found[-1].append(line)
    return [hunk for hunk in found if hunk]


def _without(hunk: list[str], sign: str) -> str:
    return "\n".join(line[1:] for line in hunk if not line.startswith(sign))


def _prefixed(sign: str, text: str) -> str:
    return sign + text.replace("\n", f"\n{sign}") if text else ""


def _patch(*lines: str) -> str:
    return "\n".join(filter(None, ("*** Begin Patch", *lines, "*** End Patch")))
