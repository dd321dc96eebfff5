"""TaskCreate and TaskUpdate change one item each, where other harnesses' to-do calls give the whole list."""

from h2go_core.model import Json, ToolCall

NAMES = ("TaskCreate", "TaskUpdate")
MAX_ITEMS = 200
"""Each call repeats the list. Calls about further items stay as they are."""


class TaskList:
    def __init__(self) -> None:
        self._items: dict[str, Json] = {}

    def fold(self, call: ToolCall, output: str) -> None:
        """Apply a call that succeeded, and make it a `todo` call with the list as it then stands."""
        given, items = call.input, self._items
        if call.name == "TaskCreate":
            id = output.partition("#")[2].partition(" ")[0] or str(len(items) + 1)
            item = {"content": None, "status": "pending"}
        else:
            id = str(given.get("taskId"))
            if id not in items:  # Another agent made it.
                return
            item = items[id]
        content, status = given.get("subject", item["content"]), given.get("status", item["status"])
        if not (isinstance(content, str) and isinstance(status, str)) or (id not in items and len(items) == MAX_ITEMS):
            return
        if status == "deleted":
            items.pop(id, None)
        else:
            # Claude Code clears a list that is all done, too. Otherwise each call would repeat all that came before.
            if id not in items and all(old["status"] == "completed" for old in items.values()):
                items.clear()
            items[id] = {"content": content, "status": status}
        if id in items and (description := given.get("description")) and description != content:
            # Other lists have no place for it, and only this call holds it, since it can be long.
            items = {**items, id: {"content": f"{content}: {description}", "status": status}}
        call.kind, call.arguments = "todo", {"todos": list(items.values())}
