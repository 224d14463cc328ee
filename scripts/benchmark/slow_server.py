"""A stdio server that takes 0.3 s to start, and then only lists its tools. It imports little, to add no noise."""

import json
import sys
import time

START_SECONDS = 0.3
CACHING = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}
RESULTS = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "fetch", "inputSchema": {"type": "object"}}]},
}

if __name__ == "__main__":
    time.sleep(START_SECONDS)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = RESULTS[request["method"]] | CACHING
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
