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
    name: str = ""
    title: str = ""
    """The harness's name and title. `Harness.prepare` fills them in."""
