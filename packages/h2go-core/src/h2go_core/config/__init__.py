"""MCP servers, agents, commands, skills and instructions, moved between harnesses through one neutral model.

    Config.read → model → plan → Config.write → edits → apply → undo

`servers`, `markdown`, `prompts`, `skills`, `instructions` and `abilities` hold what several harnesses share.
"""

from h2go_core.config.protocol import Config

__all__ = ["Config"]
