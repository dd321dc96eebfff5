"""Read, write and install Qwen Code sessions."""

from h2go_qwen.harness import Qwen

__all__ = ["Qwen", "read", "write"]

read = Qwen().read
write = Qwen().write
