"""Read, write and install VS Code sessions."""

from h2go_vscode.harness import VSCode

__all__ = ["VSCode", "read", "write"]

read = VSCode().read
write = VSCode().write
