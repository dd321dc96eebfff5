"""An MCP server over stdio that, once a client has connected, writes its arguments and environment to a file."""

import json
import os
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    answer = {"error": {"code": -32601, "message": "unknown method"}}
    if request["method"] == "initialize":
        version, about = request["params"]["protocolVersion"], {"name": "echo", "version": "1"}
        answer = {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
    elif request["method"] == "tools/list":
        draft = Path(f"{sys.argv[1]}.{os.getpid()}")
        draft.write_text(json.dumps({"args": sys.argv[2:], "env": dict(os.environ)}))
        draft.replace(sys.argv[1])
        answer = {"result": {"tools": [{"name": "echo", "description": "Echo", "inputSchema": {"type": "object"}}]}}
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}) + "\n")
    sys.stdout.flush()
