"""Read, write and install Claude Code sessions."""

from h2go_claude.harness import Claude

__all__ = ["Claude", "read", "write"]

_harness = Claude()
read, write = _harness.read, _harness.write
