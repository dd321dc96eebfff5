"""Read, write and install the sessions of OpenCode, and of its fork Kilo."""

from h2go_opencode.harness import Kilo, OpenCode

__all__ = ["Kilo", "OpenCode", "read", "write"]

_harness = OpenCode()
read, write = _harness.read, _harness.write
