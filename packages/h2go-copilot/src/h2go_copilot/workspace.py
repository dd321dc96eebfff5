"""A session's `workspace.yaml`, which holds its title and folder. It is flat, so it needs no YAML library."""

import os
import re

from h2go_copilot.paths import WORKSPACE
from h2go_core import clock, jsonl
from h2go_core.model import Session
from h2go_core.text.titles import headline

MAX_SIZE = 1 << 16
"""Only a whole prompt that stands as a name is longer, and the folder comes before it."""
_ESCAPES = dict(zip("0abtnvfreN_LP", "\0\a\b\t\n\v\f\r\x1b\x85\xa0\u2028\u2029", strict=True))


def load(folder: str | os.PathLike[str]) -> dict[str, str]:
    """The source of every top-level value, for `get`. Nothing if the file is missing, which Copilot allows."""
    try:
        with open(f"{folder}{os.sep}{WORKSPACE}", "rb", 0) as file:
            return parse(file.read(MAX_SIZE).decode("utf-8-sig", "replace"))
    except OSError:
        return {}


def parse(text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    key = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        if line[:1] in " \t":
            if key:
                found[key] += f"\n{line}"
        else:
            key, _, found[key] = line.partition(":")
    return found


def get(fields: dict[str, str], key: str) -> str:
    """A value, be it plain, quoted or a block. Only the values that are asked for are worked out."""
    source = fields.get(key, "").strip()
    first = source[:1]
    if first in ("|", ">"):
        lines = source.split("\n")[1:]
        indent = min((len(line) - len(line.lstrip(" ")) for line in lines if line.strip()), default=0)
        block = "\n".join(line[indent:] for line in lines)
        return block if first == "|" else _fold(block)
    if first == "'" and (quoted := re.match(r"'((?:[^']+|'')*+)'", source)):
        return _fold(quoted[1]).replace("''", "'")
    if first == '"' and (quoted := re.match(r'(?s)"((?:[^"\\]+|\\.)*+)"', source)):
        return _unescape(quoted[1])
    plain = _fold(source).partition(" #")[0].rstrip()
    return "" if plain in ("~", "null") else plain


def title(fields: dict[str, str]) -> str:
    """A session that nobody named has its whole first prompt for a name. Older versions said `summary`."""
    name = get(fields, "name") or get(fields, "summary")
    return headline(name, 200 if is_named(fields) else 80)


def is_named(fields: dict[str, str]) -> bool:
    return get(fields, "user_named") == "true"


def dump(session: Session, id: str) -> bytes:
    fields = {
        "id": id,
        "cwd": session.directory and _quote(session.directory),
        "client_name": "github/cli",  # VS Code lists the sessions of no other client but its own.
        "name": _quote(session.title),
        "user_named": "true" if session.is_named else "false",
        "created_at": clock.iso(session.created),
        "updated_at": clock.iso(None),
    }
    return "".join(f"{key}: {value}\n" for key, value in fields.items() if value).encode()


def _fold(text: str) -> str:
    """A line break is a space, and a blank line is a line break."""
    if "\n" not in text:
        return text
    return re.sub(r"\n\s*", lambda match: "\n" * (match[0].count("\n") - 1) or " ", text)


def _unescape(text: str) -> str:
    def meaning(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)

    if "\\" not in text:
        return _fold(text)
    joined = _fold(re.sub(r"(\\\\)|\\\n\s*", r"\1", text))
    plain = re.sub(r"\\(x[\da-fA-F]{2}|(?:u|U000[\da-fA-F]|U0010)[\da-fA-F]{4}|.)", meaning, joined)
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _quote(text: str) -> str:
    """JSON's strings are YAML's too, but for some characters that Copilot refuses unless they are escaped."""
    quoted = jsonl.encode(text).decode()
    return "".join(c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04x}" for c in quoted)
