"""The commands, and the settings that they share. `h2go --help` is made from this without loading any of them."""

COMMANDS = {
    "run": "Run agents in turn: when one hits its limit, the next carries on.",
    "to": "Carry on the latest conversation in another harness.",
    "convert": "Copy a session to another harness, and print how to resume it.",
    "move": "Take a renamed folder's sessions to its new place.",
    "list": "List sessions, newest first.",
    "search": "Find sessions by what was said in them.",
    "show": "Print a session as text, Markdown, HTML or JSON.",
    "export": "Save a session in an archive, for another machine or as a backup.",
    "import": "Add an archive's session to its harness, or restore a backup.",
    "repair": "Make a working copy of a session that its model's API refuses.",
    "undo": "Take back the last thing that h2go wrote.",
    "send": "Message a session's own agent, or a new one, and print the reply.",
    "setup": "Let each agent reach the others: register the MCP server, /handoff and /ask.",
    "config": "List and copy MCP servers, agents, commands, skills and instructions.",
    "doctor": "Check each harness, and say what to do about a problem.",
}
PAIRS = ("A2B", "harness2go's spelling, for any pair: h2go claude2codex --help")
SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
