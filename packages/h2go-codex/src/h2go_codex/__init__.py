"""Read, write and install Codex sessions."""

from h2go_codex.harness import Codex

__all__ = ["Codex", "read", "write"]

read = Codex().read
write = Codex().write
