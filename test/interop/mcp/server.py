"""The Python SDK's server, with a tool that asks the user a question. With --http, it prints its port."""

import socket
import sys

import mcp_types as types
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("python", version="3", log_level="WARNING")
FORM = {"type": "object", "properties": {"answer": {"type": "string"}}}


@server.tool(structured_output=False)
def echo() -> str:
    return "echoed"


@server.tool(name="payments.refund", structured_output=False)
def refund(ctx: Context) -> str | types.InputRequiredResult:
    if ctx.input_responses:
        return f"refunded: {ctx.input_responses['why'].content['answer']}"
    why = types.ElicitRequest(params=types.ElicitRequestFormParams(message="Why?", requested_schema=FORM))
    return types.InputRequiredResult(input_requests={"why": why}, request_state="asked")


if "--http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
else:
    server.run()
