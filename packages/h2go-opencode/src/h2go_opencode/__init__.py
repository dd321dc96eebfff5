"""Read, write and install OpenCode sessions."""

from h2go_opencode.harness import OpenCode

__all__ = ["OpenCode", "read", "write"]

read = OpenCode().read
write = OpenCode().write
