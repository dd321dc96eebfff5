"""Read, write and install the sessions of the Pi coding agent."""

from h2go_pi.harness import Pi

__all__ = ["Pi", "read", "write"]

_harness = Pi()
read, write = _harness.read, _harness.write
