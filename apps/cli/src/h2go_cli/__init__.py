"""The h2go command."""
