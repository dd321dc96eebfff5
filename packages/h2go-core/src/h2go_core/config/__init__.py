"""MCP servers, agents, commands, skills and instructions, moved between harnesses through one neutral model."""
