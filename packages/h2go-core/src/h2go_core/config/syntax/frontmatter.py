"""YAML front matter as people write it, which is often not YAML: `description: Use when: fixing bug #12`."""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from h2go_core.errors import FormatError
from h2go_core.model import Json

_PROSE = ("name", "description", "argument-hint", "applyTo")
_KEY = r"[\w\"'-]+[ \t]*:(?:\s|$)"


def parse(text: str, path: Path) -> tuple[Json, str]:
    """The fields and the body of a text with LF line ends."""
    opening = re.match(r"\s*---[ \t]*\n", text)
    if not opening:
        return {}, text
    closing = re.compile(r"^---[ \t]*(?:\n|\Z)", re.MULTILINE).search(text, opening.end())
    line = opening[0].count("\n")
    head = text[opening.end() : closing.start() if closing else None]
    first = next((row for row in head.split("\n") if row.strip() and not row.startswith("#")), "")
    has_fields = re.search(f"(?m)^{_KEY}", head) if closing else re.match(_KEY, first)
    if not has_fields and (not closing or first[:1] not in " \t{"):  # The text opens with a horizontal rule.
        return {}, text
    if not closing:
        raise FormatError(f"Cannot parse {path}: the front matter that opens on line {line} has no closing ---.")
    fields: Json = {}
    for chunk in re.split(f"(?m)^(?={_KEY})", head):
        fields |= _field(chunk, path, line + 1)
        line += chunk.count("\n")
    return fields, text[closing.end() :]


def strict(text: str, forgiven: str = "(?!)") -> Json | None:
    """The fields as a harness finds them that takes only valid YAML from the first line on. None where it fails.

    Some harnesses first quote each value of one line that `forgiven` matches.
    """
    import yaml

    if not (found := re.match(r"(?ms)---[ \t]*\n(.*?)^---[ \t]*$", text)):
        return None
    keys = re.findall(r"(?m)^([\w-]+):", found[1])
    repaired = re.sub(rf"(?m)^([\w-]+: +)(?![ \"'])(?={forgiven})(.*)", lambda m: m[1] + json.dumps(m[2]), found[1])
    for head in (found[1], repaired) if len(keys) == len(set(keys)) else ():
        with suppress(yaml.YAMLError, ValueError, RecursionError):
            fields = yaml.safe_load(head) or {}
            return fields if isinstance(fields, dict) else None
    return None


def refusal(text: str, otherwise: str) -> str:
    """Why `strict` fails. A key that is there twice is hard to see, so it is named."""
    found = re.match(r"(?ms)---[ \t]*\n(.*?)^---[ \t]*$", text)
    counts = Counter(re.findall(r"(?m)^([\w-]+):", found[1] if found else ""))
    twice = next((key for key, count in counts.items() if count > 1), "")
    return f"its front matter has {twice} twice, so it is not loaded" if twice else otherwise


def dump(fields: Json, body: str) -> str:
    """Fields that are None or an empty string are left out."""
    import yaml

    class Dumper(yaml.SafeDumper):
        """Each value stays on one line, since some harnesses read front matter by the line."""

    Dumper.add_representer(list, lambda d, items: d.represent_sequence("tag:yaml.org,2002:seq", items, True))
    Dumper.add_representer(str, lambda d, text: d.represent_scalar("tag:yaml.org,2002:str", text, _quotes(text)))
    fields = {key: value for key, value in fields.items() if value not in (None, "")}
    if not fields and not body.lstrip().startswith("---"):
        return body
    header = yaml.dump(fields, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=2**30) if fields else ""
    # Some harnesses end the front matter at any three dashes, and would miss the limits that follow them.
    header = header.replace("---", r"--\x2D")
    return f"---\n{header}---\n{body}"


def is_true(fields: Json, key: str) -> bool:
    return str(fields.get(key)).lower() == "true"


def text(fields: Json, key: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) else ""


def _quotes(text: str) -> str | None:
    return None if text.isprintable() and "---" not in text else '"'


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
