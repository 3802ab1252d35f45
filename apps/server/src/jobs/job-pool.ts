import type { Duplex } from 'node:stream';
import pg from 'pg';
import type { Database } from '../database/database.js';
import { JOB_SCHEMA } from '../database/job-schema.js';
import { SILENCE_MS } from '../database/session-settings.js';

// A job that a crash loses is asked for again at the next start, so its commits need not wait for the disk.
const SET_UP = `SET search_path = ${JOB_SCHEMA}; SET synchronous_commit = off; SET jit = off;
  SET default_transaction_isolation = 'read committed'`;

/** BullMQ's connections for one queue: one that listens, and two for queries. */
export class JobPool {
  readonly pool: pg.Pool;
  private readonly streams = new Set<Duplex>();

  constructor(database: Database) {
    const { streams } = this;
    this.pool = new pg.Pool({
      ...database.poolConfig('jobs'),
      max: 3,
      query_timeout: SILENCE_MS,
      Client: class extends pg.Client {
        constructor(config?: pg.ClientConfig) {
          super(config);
          const { stream } = this.connection;
          streams.add(stream.once('close', () => streams.delete(stream)));
        }
      },
      // oxlint-disable-next-line typescript/no-misused-promises -- pg-pool awaits this hook
      onConnect: (client) => client.query(SET_UP),
    });
    // An error also reaches the query that it ends; unheard on the client, it would end the process.
    this.pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  /** Does not wait for the server, which may have gone silent. */
  destroy(): void {
    void this.pool.end();
    for (const stream of this.streams) stream.destroy();
  }
}
