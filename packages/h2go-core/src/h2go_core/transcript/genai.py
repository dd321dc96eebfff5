"""The parts of Google's GenAI API, in which several harnesses keep their messages."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import DecodeError, Struct, json

from h2go_core.model import Context, Json, Media, PromptPart, Result, Text
from h2go_core.notices import Notices

_FILES_START, _FILES_END = "--- Content from referenced files ---", "--- End of content ---"


class Blob(Struct, rename="camel", gc=False):
    mime_type: str = ""
    data: str = ""
    display_name: str = ""


class FunctionCall(Struct, gc=False):
    name: str = ""
    id: str = ""
    args: Any = None


class FunctionResponse(Struct, gc=False):
    id: str = ""
    name: str = ""
    response: Any = None
    parts: "list[Part]" = []


class Part(Struct, rename="camel", gc=False):
    text: str | None = None
    thought: bool | str = False
    thought_signature: str | None = None
    inline_data: Blob | None = None
    file_data: Json | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


Content = list[Part | str] | Part | str | None
"""The API takes any of these for a list of parts."""


def parts_of(content: Content) -> list[Part]:
    items = content if isinstance(content, list) else [content] if content else []
    return [Part(item) if isinstance(item, str) else item for item in items]


def media_in(parts: Iterable[Part], notices: Notices) -> Iterator[Media]:
    for part in parts:
        if blob := part.inline_data:
            yield Media(blob.mime_type, blob.data, blob.display_name)
        elif part.file_data:
            notices.add("unsupported", "An attachment whose content is not in the session is left out")


def prompt_of(parts: list[Part], notices: Notices) -> list[PromptPart]:
    """The files that a prompt mentions follow it in many small parts, which become one context."""
    texts = [part.text for part in parts if part.text]
    marks = [text.strip() for text in texts]
    start = marks.index(_FILES_START) if _FILES_START in marks else len(marks)
    end = marks.index(_FILES_END, start) if _FILES_END in marks[start:] else len(marks)
    files = [Context("".join(texts[start + 1 : end]).strip("\n"))] if start < end else []
    return [*map(Text, texts[:start]), *media_in(parts, notices), *files, *map(Text, texts[end + 1 :])]


def plain_parts(parts: list[Part], notices: Notices) -> list[PromptPart]:
    """A prompt that h2go wrote, in which no text has a special meaning."""
    return [found for part in parts for found in ([Text(part.text)] if part.text else media_in([part], notices))]


def as_typed(typed: str, parts: list[PromptPart]) -> list[PromptPart]:
    """Where the harness kept what was typed apart from what it sent, all other text is context."""
    if not typed.strip():
        return parts
    rest = (part for part in parts if type(part) is not Text or part.text.strip() != typed.strip())
    return [Text(typed), *(Context(part.text) if type(part) is Text else part for part in rest)]


def results_in(parts: list[Part], notices: Notices) -> list[tuple[str, Result]]:
    """Each result with the id of its call. For a model that takes no media inside a response, they follow it."""
    results: list[tuple[str, Result]] = []
    for part in parts:
        if answer := part.function_response:
            results.append((answer.id, _result(answer, list(media_in(answer.parts, notices)))))
        elif results:
            results[-1][1].media += media_in([part], notices)
    return results


def _result(answer: FunctionResponse, media: list[Media]) -> Result:
    match answer.response:
        case {"error": str(error), "output": str(output)}:
            return Result(f"{output}\n{error}", True, media)
        case {"error": str(error)}:
            return Result(error, True, media)
        case {"output": str(output)} | str(output):
            return Result(output, False, media)
    return Result(json.encode(answer.response).decode() if answer.response else "", False, media)


def text_start(head: bytes, opening: bytes) -> str:
    """How the first part after `opening` starts, in a line that an image or a file made too long for a list to read."""
    found = re.match(
        rb'\[\{"text":("(?:[^"\\]|\\[^u]|\\u.{4}){1,400})', head.rpartition(b"\n")[2].partition(opening)[2]
    )
    try:
        return json.decode(found[1].decode(errors="ignore") + '"', type=str) if found else ""
    except DecodeError:
        return ""


def native_part(part: PromptPart) -> Json:
    if isinstance(part, Media):
        return {"inlineData": {"mimeType": part.mime, "data": part.data}}
    return {"text": part.text}


def native_response(id: str, name: str, result: Result) -> Json:
    answer: Json = {"id": id, "name": name, "response": {"error" if result.is_error else "output": result.for_model}}
    if result.media:
        answer["parts"] = [native_part(media) for media in result.media]
    return {"functionResponse": answer}
