"""YAML front matter as people write it, which is often not YAML: `description: Use when: fixing bug #12`."""

import re
from pathlib import Path
from typing import Any

from h2go_core.errors import FormatError
from h2go_core.model import Json

_PROSE = ("name", "description", "argument-hint", "applyTo")


def parse(text: str, path: Path) -> tuple[Json, str]:
    """The fields and the body of a text with LF line ends."""
    opening = re.match(r"\s*---[ \t]*\n", text)
    if not opening:
        return {}, text
    closing = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE).search(text, opening.end())
    line = opening[0].count("\n")
    if not closing:
        raise FormatError(f"Cannot parse {path}: the front matter that opens on line {line} has no closing ---.")
    fields: Json = {}
    for chunk in re.split(r"(?m)^(?=[\w\"'-]+[ \t]*:(?:\s|$))", text[opening.end() : closing.start()]):
        fields |= _field(chunk, path, line + 1)
        line += chunk.count("\n")
    return fields, text[closing.end() :]


def dump(fields: Json, body: str) -> str:
    """Fields that are None or an empty string are left out."""
    import yaml

    class Dumper(yaml.SafeDumper):
        """Each value stays on one line, since some harnesses read front matter by the line."""

    Dumper.add_representer(list, lambda d, items: d.represent_sequence("tag:yaml.org,2002:seq", items, True))
    Dumper.add_representer(
        str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')
    )
    fields = {key: value for key, value in fields.items() if value not in (None, "")}
    if not fields and not body.lstrip().startswith("---"):
        return body
    header = yaml.dump(fields, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**30) if fields else ""
    return f"---\n{header}---\n{body}"


def text(fields: Json, key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def _field(chunk: str, path: Path, line: int) -> Json:
    key, _, rest = chunk.partition(":")
    raw = " ".join(part.strip() for part in rest.split("\n") if part.strip() and not part.startswith("#"))
    if key in _PROSE and not re.match(r"""["']|[|>][-+\d]*(?: |$)""", raw):
        return {key: raw}
    import yaml

    try:
        value: Any = yaml.safe_load(chunk)
        if value is None or isinstance(value, dict):
            return value or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if key in _PROSE or (re.fullmatch(r"[\w-]+", key) and "\n" not in rest.strip() and raw[:1] not in "[{\"'"):
            return {key: raw}
        mark = getattr(error, "problem_mark", None)
        line += min(mark.line, chunk.rstrip().count("\n")) if mark else 0
    raise FormatError(f"Cannot parse {path}: its front matter is not YAML on line {line}.")
