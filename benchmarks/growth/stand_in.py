"""Stands in for any harness's program, by the name that it is run under, so that only h2go's own work is timed.

It answers a message at once. In a terminal it runs one line as a command, or ends if the line is empty.
"""

import json
import os
import re
import sys

NAME, ARGUMENTS = os.path.basename(sys.argv[0]), sys.argv[1:]
ID = re.search(r"[0-9a-f-]{36}|$", " ".join(ARGUMENTS))[0]
RESULT = {"type": "result", "result": "Done", "status": "success", "session_id": ID, "sessionId": ID}
TEXT = {"type": "text", "part": {"type": "text", "text": "Done", "messageID": "1"}}
SAID = {"type": "message_end", "message": {"role": "assistant", "content": "Done"}}
EVENTS = {
    "codex": [{"type": "turn.completed"}],
    "opencode": [TEXT],
    "kilo": [TEXT],
    "pi": [{"type": "session", "id": ID}, SAID],
}

if "--version" in ARGUMENTS:
    print("1.0.0")
elif "--acp" in ARGUMENTS:
    for line in sys.stdin:
        print(json.dumps({"id": json.loads(line)["id"], "result": {"stopReason": "end_turn"}}), flush=True)
elif sys.stdin.isatty():
    print("<ready>", flush=True)
    if command := input():
        os.system(command)
        input()
elif sys.stdin.read():
    print(*map(json.dumps, EVENTS.get(NAME, [RESULT])), sep="\n")
