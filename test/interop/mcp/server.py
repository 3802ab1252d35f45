"""The Python SDK's server, with a tool that asks the user a question."""

import mcp_types as types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("python", version="3")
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


server.run()
