"""A support agent on the OpenAI Agents SDK, with no code for Holdfast or OpenTelemetry.

Its model is examples/agents/mock-model.js, which calls each tool once.
"""
import os

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

client = AsyncOpenAI(base_url=f"http://127.0.0.1:{os.environ.get('MODEL_PORT', 6970)}/v1", api_key="any")
model = OpenAIChatCompletionsModel("mock", client)


@function_tool
def look_up(order: int) -> str:
    """Says what became of an order."""
    return f"order {order} was lost in the post"


@function_tool
async def refund(order: int) -> str:
    """Pays an order back."""
    print(f"refunded {order}")
    return "refunded"


agent = Agent(name="Support", instructions="Help the customer.", model=model, tools=[look_up, refund])
print(Runner.run_sync(agent, "Where is order 4711?").final_output)
