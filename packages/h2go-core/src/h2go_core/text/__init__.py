"""Keeping a session's text safe in a terminal, a command or a message."""
