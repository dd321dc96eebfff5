"""Read Cursor's chats and config."""

from h2go_cursor.harness import Cursor

__all__ = ["Cursor", "read"]

read = Cursor().read
