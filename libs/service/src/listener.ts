import type { Server } from 'node:http';

/** How long connections get to finish once a server is closing. */
const CLOSE_TIMEOUT_MS = 10_000;

/** The URL at which this machine reaches a server that listens on `host`. */
export function localUrl(host: string, port: number): string {
  const address = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${address.includes(':') ? `[${address}]` : address}:${port}`;
}

/** Lets open requests finish, but waits for no idle or stalled connection. */
export async function closeApp(app: { getHttpServer(): Server; close(): Promise<void> }): Promise<void> {
  const server = app.getHttpServer();
  // A connection that was busy when closing began would otherwise stay for its whole keep-alive time.
  const sweep = setInterval(() => server.listening || server.closeIdleConnections(), 50);
  const deadline = setTimeout(() => server.closeAllConnections(), CLOSE_TIMEOUT_MS);
  try {
    await app.close();
  } finally {
    clearInterval(sweep);
    clearTimeout(deadline);
  }
}
