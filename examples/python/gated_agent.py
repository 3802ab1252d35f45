"""The agent of agent.py, with each tool call gated by `holdfast collect --policy policy.toml`."""
import os

from agents import Agent, OpenAIChatCompletionsModel, Runner, default_tool_error_function, function_tool
from openai import AsyncOpenAI

from holdfast_run import Refused, Run

client = AsyncOpenAI(base_url=f"http://127.0.0.1:{os.environ.get('MODEL_PORT', 6970)}/v1", api_key="any")
model = OpenAIChatCompletionsModel("mock", client)


def explain(context, error):
    """The SDK hides an exception's text from the model, which should hear why it was refused."""
    return str(error) if isinstance(error, Refused) else default_tool_error_function(context, error)


with Run("ticket-4711") as run:

    @function_tool(failure_error_function=explain)
    @run.tool
    def look_up(order: int) -> str:
        """Says what became of an order."""
        return f"order {order} was lost in the post"

    @function_tool(failure_error_function=explain)
    @run.tool
    async def refund(order: int) -> str:
        """Pays an order back."""
        print(f"refunded {order}")
        return "refunded"

    agent = Agent(name="Support", instructions="Help the customer.", model=model, tools=[look_up, refund])
    print(Runner.run_sync(agent, "Where is order 4711?").final_output)

print("sealed in", run.sealed["folder"])
