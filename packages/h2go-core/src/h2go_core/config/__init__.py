"""A setup, from MCP servers and skills to rules and hooks, moved between harnesses through one neutral model.

    Config.read → model → plan → Config.write → edits → apply → undo

`locations` is the table in which a harness says where its config is. `kinds` has what harnesses share for each kind of
item, and `syntax` the file formats. Every hand-off imports this package, so it loads only `protocol`.
"""

from h2go_core.config.protocol import Config

__all__ = ["Config"]
