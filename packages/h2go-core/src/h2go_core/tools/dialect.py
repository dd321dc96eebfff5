"""What a harness's format can hold."""

from msgspec import Struct

from h2go_core.tools import Vocabulary

IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})


class Dialect(Struct, frozen=True):
    """`prepare` leaves out whatever is not listed here, with a notice, before a writer sees it."""

    tools: Vocabulary
    prompt_media: frozenset[str] = IMAGES
    result_media: frozenset[str] = IMAGES
    """MIME types."""
    children_need_task: bool = False
    """Whether only a call of the kind `task` can have a subagent's session."""
    max_base64: int | None = None
    """Characters of all the media that the model is sent, if the harness takes less than the APIs do."""
    name: str = ""
    title: str = ""
    """The harness's name and title. `Harness.prepare` fills them in."""
