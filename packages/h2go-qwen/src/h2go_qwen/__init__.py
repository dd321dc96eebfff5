"""Read, write and install Qwen Code sessions."""

from h2go_qwen.harness import Qwen

__all__ = ["Qwen", "read", "write"]

_harness = Qwen()
read, write = _harness.read, _harness.write
