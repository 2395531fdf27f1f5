"""A real MCP server on standard input and output."""

import os
import sys
from pathlib import Path

from tests.support.files import read_json, write

_SERVER = """
import json, sys, time
count, delay = int(sys.argv[1]), float(sys.argv[2])
if sys.argv[3:]:
    open(sys.argv[3], "w").close()
time.sleep(delay)
names = ["list", *(f"query_{number}" for number in range(1, count))]
tools = [{"name": name, "description": "Asks the database. " * 40, "inputSchema": {"type": "object"}} for name in names]
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"capabilities": {"tools": {}}, "serverInfo": {"name": "db", "version": "1"}, "tools": tools}
        result["protocolVersion"] = request.get("params", {}).get("protocolVersion")
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
        if request["method"] == "tools/list" and sys.argv[3:]:
            open(sys.argv[3], "w").write("listed")
"""


def mcp_server(tools=2, delay=0, marker=None):
    """Its tools are always loaded. It makes the file `marker` when it starts, and fills it once it has listed them."""
    arguments = ["-c", _SERVER, str(tools), str(delay), *([str(marker)] if marker else [])]
    return {"command": sys.executable, "args": arguments, "alwaysLoad": True}


def give_user(**state):
    """Add to the user's .claude.json."""
    path = Path(os.environ["CLAUDE_CONFIG_DIR"], ".claude.json")
    write(".", {str(path): (read_json(path) if path.exists() else {}) | state})
