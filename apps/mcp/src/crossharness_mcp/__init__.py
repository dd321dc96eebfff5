"""An MCP server that lets any coding agent list, read and message the chats of the others."""

from crossharness_mcp.server import add_tools, create_server

__all__ = ["add_tools", "create_server"]
