"""Listing, reading and messaging the chats of any harness.

`Switchboard` is the object to use, and `Messenger` the protocol that a harness implements.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from h2go_core.live.delivery import Answer, Delivery, SendError
    from h2go_core.live.messenger import Call, Messenger
    from h2go_core.live.servers import Health, SharedServer
    from h2go_core.live.switchboard import Switchboard

__all__ = ["Answer", "Call", "Delivery", "Health", "Messenger", "SendError", "SharedServer", "Switchboard"]

_HOMES = {
    "Answer": "delivery",
    "Call": "messenger",
    "Delivery": "delivery",
    "Health": "servers",
    "Messenger": "messenger",
    "SendError": "delivery",
    "SharedServer": "servers",
    "Switchboard": "switchboard",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
