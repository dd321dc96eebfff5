"""Read, write and install Codex sessions."""

from h2go_codex.harness import Codex

__all__ = ["Codex", "read", "write"]

_harness = Codex()
read, write = _harness.read, _harness.write
