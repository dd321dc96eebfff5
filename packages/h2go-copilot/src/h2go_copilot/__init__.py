"""Read, write and install Copilot CLI sessions."""

from h2go_copilot.harness import Copilot

__all__ = ["Copilot", "read", "write"]

_harness = Copilot()
read, write = _harness.read, _harness.write
