import { once } from 'node:events';
import { createServer } from 'node:net';

/** Calls `use` with the URL of a server that drops every connection, as an unreachable log would. */
export async function withUnreachableLog(use) {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    return await use(`http://127.0.0.1:${server.address().port}`);
  } finally {
    server.close();
  }
}
