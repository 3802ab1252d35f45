import { once } from 'node:events';
import { createServer } from 'node:net';

const FIRST_PORT = 16_000;
const PORTS_A_WORKER = 2000;
const WORKERS = 8;

let turn = Math.floor(Math.random() * PORTS_A_WORKER);

/**
 * A port that nothing else takes while its server restarts. It lies below the kernel's own range, in a share that
 * belongs to this test worker, which hands its ports out in turn.
 */
export async function freePort() {
  const worker = Number(process.env.VITEST_POOL_ID ?? 0) % WORKERS;
  for (;;) {
    const port = FIRST_PORT + worker * PORTS_A_WORKER + (turn++ % PORTS_A_WORKER);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      await once(server.close(), 'close');
      return port;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}
