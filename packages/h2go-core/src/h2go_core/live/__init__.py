"""Listing, reading and messaging the chats of any harness.

`Switchboard` is the object to use, and `Messenger` the protocol that a harness implements.
"""

from h2go_core.live.delivery import Answer, Delivery, SendError
from h2go_core.live.messenger import Call, Messenger
from h2go_core.live.servers import Health, SharedServer
from h2go_core.live.switchboard import Switchboard

__all__ = ["Answer", "Call", "Delivery", "Health", "Messenger", "SendError", "SharedServer", "Switchboard"]
