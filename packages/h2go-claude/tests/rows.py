"""A transcript's rows in a few words, and what is read of them in one line a turn."""

import json

from h2go_core.model import Compaction, Context, Media, Reply


def row(type, link, **fields):
    """`link` is "uuid<parent"."""
    uuid, _, parent = link.partition("<")
    return {"parentUuid": parent or None, "type": type, "uuid": uuid, "cwd": "/srv/shop", **fields}


def user(link, content, **fields):
    return row("user", link, message={"role": "user", "content": content}, **fields)


def said(link, block, response=None, **fields):
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    return row("assistant", link, message={"id": response or f"msg_{link}", "content": [block]}, **fields)


def call(link, id, name="Bash", input=None, response=None, **fields):
    return said(
        link, {"type": "tool_use", "id": id, "name": name, "input": input or {"command": id}}, response, **fields
    )


def answer(link, id, content, **fields):
    return user(link, [{"type": "tool_result", "tool_use_id": id, "content": content}], **fields)


def attachment(link, type, **fields):
    return row("attachment", link, attachment={"type": type, **fields})


def boundary(uuid, after, **metadata):
    return row("system", uuid, subtype="compact_boundary", logicalParentUuid=after, compactMetadata=metadata)


def hint(leaf, **fields):
    return {"type": "last-prompt", "leafUuid": leaf, **fields}


def save(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{item if isinstance(item, str) else json.dumps(item)}\n" for item in rows))
    return path


def outline(session):
    """Each turn as one line, without ambient context."""

    def word(part):
        if isinstance(part, Reply):
            return "+".join(map(word, part.parts))
        if isinstance(part, Context):
            return "" if part.ambient else f"({part.text})"
        if isinstance(part, Compaction | Media):
            return f"[{part.summary if isinstance(part, Compaction) else part.mime}]"
        return part.text if hasattr(part, "text") else f"{part.id}={part.result and part.result.output}"

    return [" ".join(filter(None, map(word, turn.prompt + turn.steps))) for turn in session.turns]


START = [user("1", "Q1"), said("2<1", "A1")]
OLD, NEW = [user("3<2", "old"), said("4<3", "A2")], [user("5<2", "new"), said("6<5", "A3")]
