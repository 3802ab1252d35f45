// Run it once to start, and again with "yes" or "no" to answer its question.
import { tool } from '@langchain/core/tools';
import { Command, interrupt, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { resumeRun, startRun } from 'holdfast/recorder';
import { z } from 'zod';
import { fileSaver } from './file-saver.js';
import { apiKey, baseURL } from './model-settings.js';
import { refund } from './shop.js';

const answer = process.argv[2];
const { OUT: out = 'runs/langgraph', REPLAY: replay } = process.env;
const run = await (answer ? resumeRun(out, { replay }) : startRun({ out, replay }));

async function askAndRefund({ order }) {
  return interrupt(`Refund order ${order}?`) === 'yes' ? refund({ order }) : 'declined';
}

const schema = z.object({ order: z.number() });
const definition = { name: 'payBack', description: 'Refunds an order', schema };
const payBack = tool(run.tool('payments.refund', askAndRefund, { arguments: (input) => input }), definition);
const tools = [payBack];
const model = new ChatOpenAI({ model: 'mock', apiKey, configuration: { baseURL, fetch: run.fetch } });
const graph = new StateGraph(MessagesAnnotation)
  .addNode('model', async ({ messages }) => ({ messages: await model.bindTools(tools).invoke(messages) }))
  .addNode('tools', new ToolNode(tools))
  .addEdge(START, 'model')
  .addConditionalEdges('model', toolsCondition)
  .addEdge('tools', 'model')
  .compile({ checkpointer: fileSaver('checkpoints.bin', { load: answer !== undefined }) });

const input = answer ? new Command({ resume: answer }) : { messages: 'Refund order 4711.' };
const { messages, __interrupt__: paused } = await graph.invoke(input, { configurable: { thread_id: '1' } });
console.log(paused ? paused[0].value : messages.at(-1).content);
await (paused ? run.suspend() : run.seal());
