"""A first prompt for an old session. Cline drops one that comes with `--id`, but lets a plugin queue it."""

import json
from contextlib import suppress
from pathlib import Path

from h2go_core import files
from h2go_core.relay import Launch

_NAME = "h2go-prompt-"
# Another window that starts just now loads it too. Deleting the file first makes sure that the prompt goes only once.
# The pause is for the screen alone, which shows either the history or the prompt if both come at the same moment.
_PLUGIN = """import { readFileSync, unlinkSync } from "node:fs";
const { session, file } = GIVEN;
export default {
  name: "h2go",
  manifest: { capabilities: ["hooks"] },
  setup(_, context) {
    if (context.session?.sessionId !== session) return;
    try {
      const prompt = readFileSync(file, "utf8");
      unlinkSync(file);
      setTimeout(() => context.emitEvent("queue_message", { prompt }), 1000);
    } catch {}
  },
};
"""


class FirstPrompt:
    """Cline finds plugins only in fixed folders. What lies there is a mere pointer, dead once the launch is over."""

    def __init__(self, plugins: Path, launch: Launch) -> None:
        self._pointer = plugins / f"{_NAME}{launch.folder.name}" / "package.json"
        self._file, plugin = launch.folder / "prompt", launch.folder / "h2go.js"
        self._file.write_text(launch.prompt, "utf-8")
        given = json.dumps({"session": launch.id, "file": str(self._file)})
        plugin.write_text(_PLUGIN.replace("GIVEN", given), "utf-8")
        with files.publish(self._pointer) as file:
            file.write(json.dumps({"cline": {"plugins": [{"paths": [str(plugin)]}]}}).encode())

    @property
    def is_taken(self) -> bool:
        return not self._file.exists()

    def withdraw(self) -> None:
        with suppress(OSError):
            self._pointer.unlink()
            self._pointer.parent.rmdir()
