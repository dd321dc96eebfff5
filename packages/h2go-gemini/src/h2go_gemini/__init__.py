"""Read, write and install Gemini CLI sessions."""

from h2go_gemini.harness import Gemini

__all__ = ["Gemini", "read", "write"]

_harness = Gemini()
read, write = _harness.read, _harness.write
