// The official SDK's server in version 2, which speaks both generations of MCP. Each tool that runs says so on stderr.
import { inputRequired, McpServer } from '@modelcontextprotocol/server';
import { InMemoryTaskStore, TasksExtension } from '@modelcontextprotocol/server/ext/tasks';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const reply = (text) => ({ content: [{ type: 'text', text }] });
const requestedSchema = { type: 'object', properties: { answer: { type: 'string' } } };
const question = (message) => inputRequired.elicit({ message, requestedSchema });

const store = new InMemoryTaskStore();

export function createServer(log) {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 10 });
  const server = new McpServer({ name: 'test-2', version: '2.1' }, { extensions: [tasks] });
  const inTask = (work) => async (_, context) => {
    const task = await tasks.create(context);
    const handle = store.handle(task.taskId);
    void work(handle).then((text) => handle.complete(reply(text)));
    return task;
  };

  const tools = {
    echo: (input) => ({ ...reply('echoed'), structuredContent: input }),
    'payments.refund': (_, { mcpReq: { inputResponses } }) =>
      inputResponses?.why === undefined
        ? inputRequired({ inputRequests: { why: question('Why?') } })
        : reply(`refunded: ${inputResponses.why.content.answer}`),
    report: inTask(async () => 'the report'),
    survey: inTask(async (handle) => {
      const { name } = await handle.requireInput({ name: question('Your name?') });
      return `thanks, ${name.content.answer}`;
    }),
  };
  for (const [name, tool] of Object.entries(tools)) {
    server.registerTool(name, { inputSchema: z.looseObject({}) }, (input, context) => {
      log(`ran ${name}`);
      return tool(input, context);
    });
  }
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(() => createServer(console.error));
