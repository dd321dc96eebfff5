"""Read, write and install Cline sessions."""

from h2go_cline.harness import Cline

__all__ = ["Cline", "read", "write"]

_harness = Cline()
read, write = _harness.read, _harness.write
