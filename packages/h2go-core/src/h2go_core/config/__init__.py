"""A setup, from MCP servers and skills to rules and hooks, moved between harnesses through one neutral model.

    Config.read → model → plan → Config.write → edits → apply → undo

`servers`, `markdown`, `prompts`, `skills`, `instructions` and `abilities` hold what several harnesses share, and so
do `permissions`, `hooks`, `plugins` and `memory`.
"""

from h2go_core.config.protocol import Config

__all__ = ["Config"]
