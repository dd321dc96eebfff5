"""Running harnesses one after another on one conversation, each taking over when the one before hits its limit.

`Relay` is the object to use, and `Launcher` the protocol that a harness implements.
"""

from h2go_core.relay.launch import Launch
from h2go_core.relay.launcher import Launcher
from h2go_core.relay.legs import Agent, Leg, Listener, Outcome
from h2go_core.relay.runner import Relay

__all__ = ["Agent", "Launch", "Launcher", "Leg", "Listener", "Outcome", "Relay"]
