import type { LogFiles } from '#tlog';
import { Connection, type ConnectionOptions } from './connection.js';
import { READ_TIMEOUT_MS } from './http-log-reader.js';

/** A log's static files, from the log or from any web server. Throws `LogUnavailableError` for all but 200, 404 and 410. */
export class HttpLogFiles implements LogFiles {
  readonly location: string;
  private readonly connection: Connection;

  constructor(url: string, { timeoutMs = READ_TIMEOUT_MS, silenceMs, signal }: ConnectionOptions = {}) {
    this.connection = new Connection(url, { timeoutMs, silenceMs, signal });
    this.location = this.connection.url;
  }

  async read(path: string): Promise<Uint8Array | undefined> {
    const reply = await this.connection.send({ path });
    if (reply.status === 200) return reply.bytes;
    if (reply.status === 404 || reply.status === 410) return undefined;
    throw this.connection.unreadable(`it answered HTTP ${reply.status} for /${path}`);
  }
}
