"""The agent of agent.py, with each tool call gated by `holdfast collect --policy policy.toml`."""
import os

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI

from holdfast_run import Run

client = AsyncOpenAI(base_url=f"http://127.0.0.1:{os.environ.get('MODEL_PORT', 6970)}/v1", api_key="any")
model = OpenAIChatCompletionsModel("mock", client)

with Run("ticket-4711") as run:

    @function_tool
    @run.tool
    def look_up(order: int) -> str:
        """Says what became of an order."""
        return f"order {order} was lost in the post"

    @function_tool
    @run.tool
    async def refund(order: int) -> str:
        """Pays an order back."""
        print(f"refunded {order}")
        return "refunded"

    agent = Agent(name="Support", instructions="Help the customer.", model=model, tools=[look_up, refund])
    print(Runner.run_sync(agent, "Where is order 4711?").final_output)

print("sealed in", run.sealed["folder"])
