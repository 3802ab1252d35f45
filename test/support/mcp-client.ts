import { text } from 'node:stream/consumers';
import { Client as Client2 } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport as Transport2 } from '@modelcontextprotocol/client/stdio';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { onTestFinished } from 'vitest';

const INFO = { name: 'test', version: '1' };

/** The official client, on a server's configuration. With `elicit`, it has a user to ask. */
export function connect(server, elicit) {
  const client = new Client(INFO, { capabilities: { roots: {}, ...(elicit && { elicitation: {} }) } });
  if (elicit) client.setRequestHandler(ElicitRequestSchema, ({ params }, extra) => elicit(params, extra));
  return open(client, new StdioClientTransport({ ...server, stderr: 'pipe' }));
}

/** The same in version 2. It first starts the server's command once more, only to probe it. */
export async function connect2(server, elicit) {
  const tasks = new TasksClientExtension();
  const client = new Client2(INFO, {
    capabilities: elicit ? { elicitation: { form: {} } } : {},
    versionNegotiation: { mode: 'auto' },
    extensions: [tasks],
  });
  if (elicit) client.setRequestHandler('elicitation/create', ({ params }) => elicit(params));
  return { ...(await open(client, new Transport2({ ...server, stderr: 'pipe' }))), tasks };
}

/** `errors` gathers what the client could not make sense of. */
async function open(client, transport) {
  const errors = [];
  client.onerror = (error) => errors.push(error);
  const stderr = text(transport.stderr);
  onTestFinished(() => transport.close());
  await client.connect(transport).catch(async (error) => {
    throw new Error(`${error.message}\n${await stderr}`);
  });
  // The SDK kills the process 4 s after it ends its input, which a busy machine can take to seal a run.
  const { stdin } = transport._process;
  const close = client.close.bind(client);
  client.close = () => (stdin.end(), stderr.then(close));
  return { client, errors, stderr, pid: transport.pid };
}
