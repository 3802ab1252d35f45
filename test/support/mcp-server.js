// The official SDK's server. As a program it is on stdio, and each tool that runs says so on stderr.
import { setTimeout as sleep } from 'node:timers/promises';
import { InMemoryTaskStore } from '@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { UrlElicitationRequiredError } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';

const capabilities = { tasks: { requests: { tools: { call: {} } } } };
const reply = (text) => ({ content: [{ type: 'text', text }] });
const inputSchema = z.looseObject({});

export function createServer(log) {
  const server = new McpServer(
    { name: 'test', version: '1' },
    { capabilities, taskStore: new InMemoryTaskStore() },
  );
  const tools = {
    echo: (input) => ({ ...reply('echoed'), structuredContent: input }),
    'payments.refund': () => reply('refunded'),
    fail: () => Promise.reject(new Error('out of stock')),
    login: () => Promise.reject(new UrlElicitationRequiredError([], 'log in first')),
    environment: () => reply(Object.keys(process.env).join(' ')),
    roots: async () => reply((await server.server.listRoots()).roots[0].uri),
    hang: async (_, { _meta, sendNotification, signal }) => {
      signal.onabort = () => log('hang was cancelled');
      await sendNotification({ method: 'notifications/progress', params: { ..._meta, progress: 1 } });
      await sleep(30_000, undefined, { signal });
    },
    // Over HTTP, the client must come back for the result.
    poll: async (_, { closeSSEStream }) => (closeSSEStream(), await sleep(200), reply('polled')),
    crash: () => process.exit(7),
  };
  for (const [name, tool] of Object.entries(tools)) {
    server.registerTool(name, { inputSchema }, (input, extra) => {
      log(`ran ${name}`);
      return tool(input, extra);
    });
  }

  server.experimental.tasks.registerToolTask(
    'report',
    { inputSchema },
    {
      async createTask(_, { taskStore }) {
        log('ran report');
        const task = await taskStore.createTask({ pollInterval: 10 });
        setTimeout(() => void taskStore.storeTaskResult(task.taskId, 'completed', reply('the report')), 20);
        return { task };
      },
    },
  );
  return server;
}

if (process.argv[1] === import.meta.filename)
  await createServer(console.error).connect(new StdioServerTransport());
