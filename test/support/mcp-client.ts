import { text } from 'node:stream/consumers';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { onTestFinished } from 'vitest';

/** The official client, on a server's configuration. `errors` gathers what it could not make sense of. */
export async function connect(server) {
  const transport = new StdioClientTransport({ ...server, stderr: 'pipe' });
  const client = new Client({ name: 'test', version: '1' }, { capabilities: { roots: {} } });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  const stderr = text(transport.stderr);
  onTestFinished(() => client.close());
  await client.connect(transport).catch(async (error) => {
    throw new Error(`${error.message}\n${await stderr}`);
  });
  return { client, errors, stderr, pid: transport.pid };
}
