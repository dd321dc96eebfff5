"""The conversation model of h2go, and all of its logic that names no harness.

The names below are the public interface. Each is imported on first use, to keep start-up short.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from h2go_core.environment import Environment
    from h2go_core.errors import H2goError
    from h2go_core.harness import Harness
    from h2go_core.hub import Hub
    from h2go_core.model import Compaction, Context, Media, Reasoning, Reply, Result, Session, Text, ToolCall, Turn
    from h2go_core.notices import Notice, Notices

__all__ = [
    "Compaction", "Context", "Environment", "H2goError", "Harness", "Hub", "Media", "Notice", "Notices",
    "Reasoning", "Reply", "Result", "Session", "Text", "ToolCall", "Turn",
]  # fmt: skip

_HOMES = {
    "Environment": "environment",
    "H2goError": "errors",
    "Harness": "harness",
    "Hub": "hub",
    "Notice": "notices",
    "Notices": "notices",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'model')}"), name)
