"""An MCP server on loopback that can misbehave. It is strict about what a client must send.

    with MockMcp(lambda arguments: structured({"id": arguments["id"]}), era="legacy") as server:
        proxy = start_proxy({"crm": server.source()})

The function gives the result of tools/call, or a Reply or Raw to send in its place.
"""

import itertools
import json

from mock_http import MockHttp, Raw, Reply

MODERN = "2026-07-28"
LEGACY = "2025-11-25"
TOOL = "get_order"
EVENT_STREAM = {"Content-Type": "text/event-stream"}


def structured(content):
    return {"content": [], "structuredContent": content}


def text(*blocks):
    return {"content": [{"type": "text", "text": block} for block in blocks]}


def tool(name=TOOL, **more):
    return {"name": name, "inputSchema": {"type": "object"},
            "annotations": {"readOnlyHint": True}, **more}


def event(**message):
    return b"event: message\ndata: %s\n\n" % json.dumps({"jsonrpc": "2.0", **message}).encode()


def rpc_error(code, status=200, number=None, message="refused"):
    return Reply({"jsonrpc": "2.0", "id": number, "error": {"code": code, "message": message}},
                 status)


class MockMcp(MockHttp):
    def __init__(self, call=structured, era="modern", sse=False, certificates=None, port=0):
        self.call = call
        self.era = era
        self.sse = sse
        self.version = LEGACY  # what it answers to initialize
        self.pages = [[tool()]]
        self.sessions = {}  # id: whether it has had notifications/initialized
        self.expired_status = 404
        self.resume = lambda request: Reply(status=405)
        self._numbers = itertools.count()
        super().__init__({"/mcp": self.serve}, certificates, port)

    def source(self, **fields):
        return {"adapter": "mcp", "endpoint": self.url + "/mcp", "tool": TOOL,
                "arguments": {"id": "{value}"}, **fields}

    def messages(self, method=None):
        """The JSON-RPC messages that it has had, or those of one method."""
        posted = [request.json for request in self.requests if request.method == "POST"]
        return [message for message in posted if method in (None, message.get("method"))]

    def methods(self):
        return [message.get("method") for message in self.messages()]

    def serve(self, request):
        if request.headers["Accept"] != "application/json, text/event-stream":
            return Reply(status=406)
        return self.serve_modern(request) if self.era == "modern" else self.serve_legacy(request)

    def serve_modern(self, request):
        if request.method != "POST":
            return Reply(status=405)
        message = request.json
        meta = message["params"].get("_meta", {})
        stated = (request.headers["MCP-Protocol-Version"],
                  meta.get("io.modelcontextprotocol/protocolVersion"))
        if stated != (MODERN, MODERN) or "io.modelcontextprotocol/clientCapabilities" not in meta:
            return rpc_error(-32022, 400)
        if (request.headers["Mcp-Method"], request.headers["Mcp-Name"]) != (
                message["method"], message["params"].get("name")):
            return rpc_error(-32020, 400)
        if message["method"] == "server/discover":
            return self.respond(message, {"supportedVersions": [MODERN]})
        return self.serve_tools(message)

    def serve_legacy(self, request):
        session = request.headers["Mcp-Session-Id"]
        message = request.json if request.method == "POST" else {}
        if message.get("method") == "initialize" and not session:
            session = f"session-{next(self._numbers)}"
            self.sessions[session] = False
            return self.respond(message, {"protocolVersion": self.version, "capabilities": {}},
                                {"mcp-session-id": session})
        if not session or request.headers["MCP-Protocol-Version"] != self.version:
            return rpc_error(-32000, 400)
        if session not in self.sessions:
            return rpc_error(-32001, self.expired_status)
        if request.method == "GET":
            return self.resume(request)
        if request.method == "DELETE":
            del self.sessions[session]
            return Reply()
        if "id" not in message or "method" not in message:
            self.sessions[session] |= message.get("method") == "notifications/initialized"
            return Reply(status=202)
        return self.serve_tools(message) if self.sessions[session] else rpc_error(-32600, 400)

    def serve_tools(self, message):
        if message["method"] == "tools/call":
            return self.respond(message, self.call(message["params"]["arguments"]))
        # The second page's cursor is the empty string, which is a cursor like any other.
        number = len(message["params"]["cursor"]) + 1 if "cursor" in message["params"] else 0
        following = "x" * number if number + 1 < len(self.pages) else None
        return self.respond(message, {"tools": self.pages[number], "nextCursor": following})

    def respond(self, message, result, headers=None):
        if isinstance(result, (Reply, Raw)):
            return result
        if not self.sse:
            return Reply({"jsonrpc": "2.0", "id": message["id"], "result": result},
                         headers=headers or {})
        events = [b": waiting\r\n\r\n", event(method="notifications/progress", params={}),
                  event(id=message["id"], result=result)]
        return Reply(iter(events), headers=EVENT_STREAM | (headers or {}))
