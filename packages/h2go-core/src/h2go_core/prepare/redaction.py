"""Masking the credentials in every text of a session. Pictures and documents are not looked into."""

import json
import string
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from h2go_core.model import Media, Session, ToolCall
from h2go_core.notices import Notices
from h2go_core.text import secrets
from h2go_core.text.titles import split_range

_MAX_ARGUMENT = 4_000
"""Characters. A longer argument is a file or a script, and its name says nothing about it."""
_WORD = string.ascii_letters + string.digits + string.punctuation


def redact(session: Session, notices: Notices) -> Session:
    """A copy with `[masked]` in place of each credential, in its title, status and subagents too."""
    masker = _Masker(cuts_titles=True)
    masked: Session = masker.value(session)
    done = "Credentials are masked in the copy" if masker.has_masked else "Nothing is shaped like a credential"
    notices.add("redacted", done)
    return replace(masked, directory=session.directory, harness=session.harness, id=session.id)


def is_masked(session: Session) -> bool:
    content = replace(session, directory="", id="")
    return bool(_Masker(cuts_titles=False).value(content) == content)


def mask_title(title: str) -> str:
    """A title that was cut from a prompt loses its last word too, since half a credential is not recognised."""
    name, turns = split_range(secrets.mask(title))
    if (cut := name.removesuffix("…").removesuffix("...")) != name and not cut.endswith(secrets.MASK):
        name = cut.rstrip(_WORD) + "…"
    return name + turns


class _Masker:
    """Goes through every field, so that one which is added to the model later cannot leak."""

    def __init__(self, *, cuts_titles: bool) -> None:
        self.cuts_titles, self.has_masked = cuts_titles, False
        self._known: dict[str, str] = {}
        """A call has each of its texts twice, and names and models repeat."""

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list | tuple):
            return type(value)(map(self.value, value))
        if isinstance(value, dict):
            return {self._text(key): self._argument(key, self.value(item)) for key, item in value.items()}
        if isinstance(value, Struct):
            kept = {Media: "data", ToolCall: "id"}.get(type(value))
            fields = {name: self.value(item) for name, item in asdict(value).items() if name != kept}
            if self.cuts_titles and isinstance(value, Session):
                fields["title"] = mask_title(fields["title"])
            return replace(value, **fields)
        return value

    def _text(self, text: str) -> str:
        if (masked := self._known.get(text)) is None:
            masked = self._known[text] = secrets.mask(text)
            self.has_masked |= masked != text
        return masked

    def _argument(self, name: str, value: Any) -> Any:
        """Only its name gives away `{"password": …}`, and only its neighbours an item of `["mysql", "-p…"]`."""
        words = value if isinstance(value, list) else [value]
        if not all(isinstance(word, str) for word in words) or sum(map(len, words)) > _MAX_ARGUMENT:
            return value
        whole = json.dumps({name: value}, ensure_ascii=False)
        if (masked := self._text(whole)) == whole:
            return value
        with suppress(ValueError):
            (argument,) = json.loads(masked).values()
            return argument
        return [secrets.MASK] if isinstance(value, list) else secrets.MASK  # The mask took a quote with it.
