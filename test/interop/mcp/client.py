"""The Python SDK's client: starts the command in its arguments, asks for two refunds, and prints what it is told."""

import json
import sys

import anyio
import mcp_types as types
from mcp import Client, StdioServerParameters
from mcp.client import stdio

# The SDK ends the process 2 s after its input, which a busy machine can take to seal a run.
stdio.PROCESS_TERMINATION_TIMEOUT = 120


async def user(_context, params):
    content = {} if params.message.startswith("Holdfast") else {"answer": "Ada"}
    return types.ElicitResult(action="accept", content=content)


async def main():
    command, *args = sys.argv[1:]
    server = StdioServerParameters(command=command, args=args)
    async with Client(server, elicitation_callback=user) as client:
        results = [await client.call_tool("payments.refund", {}) for _ in range(2)]
    print(json.dumps([result.content[0].text for result in results]))


anyio.run(main)
