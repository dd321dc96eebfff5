"""Read, write and install VS Code sessions."""

from h2go_vscode.harness import VSCode

__all__ = ["VSCode", "read", "write"]

_harness = VSCode()
read, write = _harness.read, _harness.write
