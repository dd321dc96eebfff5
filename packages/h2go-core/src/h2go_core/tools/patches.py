"""Converting between `*** Begin Patch` text and single edits, for harnesses that have only one of the two.

A body is some lines of a patch, each after a line break. It is kept as one text, since splitting it is slow.
"""

from h2go_core.model import Json, Kind

CONTINUED = "Part of the patch that ends below."
"""The result of each edit that a patch became, but for the last, which gets the patch's own."""
MOVE = "\n*** Move to:"


def from_edit(path: str, old: str, new: str) -> str:
    return from_edits(path, [(old, new)])


def from_edits(path: str, edits: list[tuple[str, str]]) -> str:
    """From the old and new text of each change to one file."""
    return _patch("Update", path, "".join([f"\n@@{signed('-', old)}{signed('+', new)}" for old, new in edits]))


def from_write(path: str, content: str) -> str:
    return _patch("Add", path, signed("+", content.removesuffix("\n")))


def paths(patch: str) -> list[str]:
    return [path for _, path, _ in sections(patch)]


def sections(patch: str) -> list[tuple[str, str, str]]:
    """Each file's verb (Add, Update or Delete), path and body."""
    found: list[tuple[str, str, str]] = []
    for piece in f"\n{patch}".rstrip().removesuffix("\n*** End Patch").split("\n*** ")[1:]:
        header, _, body = piece.partition("\n")
        verb, _, path = header.partition(" File: ")
        if path and verb in ("Add", "Update", "Delete"):
            found.append((verb, path, body and f"\n{body}"))
        elif found:  # Such as `*** Move to:`, which belongs to the file above it.
            verb, path, body = found.pop()
            found.append((verb, path, f"{body}\n*** {piece}"))
    return found


def to_edits(patch: str) -> list[tuple[Kind, Json]]:
    """The same change as writes and edits; none if it deletes or moves a file, which those cannot do."""
    calls: list[tuple[Kind, Json]] = []
    for verb, path, body in sections(patch):
        if verb == "Delete" or MOVE in body:
            return []
        if verb == "Add":
            calls.append(("write", {"path": path, "content": content(body)}))
            continue
        calls += [("edit", {"path": path, "old": _without(h, "+"), "new": _without(h, "-")}) for h in hunks(body)]
    return calls


def hunks(body: str) -> list[str]:
    """The body of one file's update, split at each `@@`."""
    first, *others = body.replace("\n*** End of File", "").split("\n@@")
    found = [first] if first else []
    return found + [piece[at:] for piece in others if (at := piece.find("\n")) >= 0]


def content(body: str) -> str:
    """The file that this body adds or deletes."""
    return "".join([f"{line[1:]}\n" for line in body.split("\n")[1:]])


def signed(sign: str, text: str) -> str:
    """A body in which each line of the text has the sign."""
    return f"\n{text}".replace("\n", f"\n{sign}") if text else ""


def _without(hunk: str, sign: str) -> str:
    return "\n".join(line[1:] for line in hunk.split("\n")[1:] if not line.startswith(sign))


def _patch(verb: str, path: str, body: str) -> str:
    return f"*** Begin Patch\n*** {verb} File: {path}{body}\n*** End Patch"
