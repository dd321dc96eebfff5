"""VS Code has no command that runs a turn, so it has no driver. The tests in `editor` work it in a browser."""

DRIVERS = []
