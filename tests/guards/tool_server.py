"""An MCP server over stdio with a few tools, each of which answers that it ran."""

import json
import sys

TOOLS = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("look", "drop-it", "wipe")]

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    answer = {"error": {"code": -32601, "message": "unknown method"}}
    if request["method"] == "initialize":
        version, about = request["params"]["protocolVersion"], {"name": "tools", "version": "1"}
        answer = {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
    elif request["method"] == "tools/list":
        answer = {"result": {"tools": TOOLS}}
    elif request["method"] == "tools/call":
        answer = {"result": {"content": [{"type": "text", "text": f"ran-{request['params']['name']}"}]}}
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}) + "\n")
    sys.stdout.flush()
