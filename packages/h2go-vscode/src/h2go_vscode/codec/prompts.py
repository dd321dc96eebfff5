"""What a request's prompt holds: typed text, images and attachments."""

import re
from binascii import b2a_base64
from typing import Any

from h2go_core.model import Context, Media, PromptPart, Text
from h2go_core.transcript import markers
from h2go_vscode.codec.records import Rendered, Request, Variable
from h2go_vscode.paths import native_path


def typed(request: Request) -> str:
    message = request.message
    return message if isinstance(message, str) else message.text or "".join(part.text for part in message.parts)


def prompt(request: Request) -> list[PromptPart]:
    variables = request.variable_data.variables
    rendered = request.result.metadata.rendered_user_message
    pieces = [Rendered(rendered)] if isinstance(rendered, str) else rendered
    images = [image for variable in variables if (image := _image(variable))]
    images = images or [image for piece in pieces if piece.image_url and (image := Media.from_url(piece.image_url.url))]
    # Only the rendered prompt has a file's content as the model saw it; the variables merely point to the file.
    attached = _rendered(pieces, variables) if pieces else [_mention(v) for v in variables if not _is_ambient(v)]
    return [Text(typed(request)), *images, *map(Context, attached)]


def base64(value: Any) -> str:
    """Bytes, however a version of VS Code spelled them."""
    if isinstance(value, dict):
        value = value.get("$base64") or value.get("data") or list(value.values())
    try:
        return value if isinstance(value, str) else b2a_base64(bytes(list(value)), newline=False).decode()
    except (TypeError, ValueError):
        return ""


def path_of(value: Any) -> str:
    """The file that a URI, a location or a symbol points to."""
    for key in ("location", "uri"):
        value = value.get(key, value) if isinstance(value, dict) else None
    path = value.get("path") if isinstance(value, dict) else None
    return native_path(path) if isinstance(path, str) else ""


def _image(variable: Variable) -> Media | None:
    data = base64(variable.value) if variable.kind == "image" else ""
    return Media(variable.mime_type or "image/png", data, variable.name) if data else None


def _is_ambient(variable: Variable) -> bool:
    instructions = ("vscode.instructions", "vscode.prompt.instructions", "vscode.customizations")
    return variable.automatically_added or variable.kind == "workspace" or variable.id.startswith(instructions)


def _rendered(pieces: list[Rendered], variables: list[Variable]) -> list[str]:
    framed = [piece.text for piece in pieces if markers.unframe(piece.text) is not None]
    text = "".join(piece.text for piece in pieces if markers.unframe(piece.text) is None)
    before, _, rest = text.partition("<attachments>\n")
    if "<userRequest>" in before:  # The tag was typed.
        return framed
    ambient = {name for v in variables if _is_ambient(v) for name in (v.id, v.name, path_of(v.value))}
    attachments = re.split(r"(?m)^(?=<attachment[ >])", rest.partition("</attachments>")[0])
    return framed + [
        attachment.strip()
        for attachment in attachments
        if ambient.isdisjoint(re.findall(r'"([^"]+)"', attachment.partition("\n")[0]))
    ]


def _mention(variable: Variable) -> str:
    if variable.kind in ("image", "tool", "toolset"):
        return ""
    if text := variable.code or (variable.value if isinstance(variable.value, str) else ""):
        return f"Attached {variable.name}:\n{text}"
    return f"Attached: {path}" if (path := path_of(variable.value)) else ""
