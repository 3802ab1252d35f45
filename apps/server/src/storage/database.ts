import { join } from 'node:path';
import type pg from 'pg';
import { reasonOf } from '#service';
import { Connections, type ConnectionLimits, type Engine } from './connections.js';
import { openPostgresServer } from './postgres/engine.js';
import { serverAddress } from './postgres/url.js';
import type { SecretFile } from './secret-file.js';
import { sessionSetUp, SILENCE_MS, type Role } from './session-settings.js';

interface DatabaseOptions {
  /** A Postgres URL. Without one, the embedded database is used; lock the data folder first. */
  url?: string;
  /** For a URL that has no password. */
  passwordFile?: SecretFile;
  dataFolder: string;
  readOnly?: boolean;
  allowsFsyncOff?: boolean;
  onWarning?: (message: string) => void;
}

const LIMITS: Record<Role, ConnectionLimits> = {
  writer: { size: 1, maxWaiting: Infinity, silenceMs: SILENCE_MS },
  readers: { size: 6, maxWaiting: 1024, silenceMs: SILENCE_MS },
  control: { size: 3, maxWaiting: Infinity, silenceMs: SILENCE_MS },
  background: { size: 1, maxWaiting: Infinity, silenceMs: SILENCE_MS },
  migrations: { size: 1, maxWaiting: Infinity, silenceMs: 0 },
};

/** The log's database, as pools that cannot starve each other. */
export class Database {
  /** The sequencer's alone. */
  readonly writer: Connections;
  /** Public reads. A bounded number may wait, and the rest are refused at once. */
  readonly readers: Connections;
  /** Credentials, administration and stored checkpoints. */
  readonly control: Connections;
  /** The self-audit's reads. */
  readonly background: Connections;
  readonly embedded: boolean;
  #closed: Promise<void> | undefined;

  static async open(options: DatabaseOptions): Promise<Database> {
    const {
      url,
      passwordFile,
      dataFolder,
      readOnly = false,
      allowsFsyncOff = false,
      onWarning = () => {},
    } = options;
    if (url !== undefined) {
      const address = serverAddress(url, passwordFile);
      const server = await openPostgresServer(address, { readOnly, allowsFsyncOff, onWarning });
      return new Database(server, readOnly, onWarning);
    }
    const { openEmbedded } = await import('./embedded/engine.js');
    const engine = await openEmbedded(join(dataFolder, 'database'), readOnly);
    return new Database(engine, readOnly, onWarning);
  }

  private constructor(
    private readonly engine: Engine,
    private readonly readOnly: boolean,
    readonly onWarning: (message: string) => void,
  ) {
    this.embedded = engine.embedded;
    this.writer = this.#connections('writer');
    this.readers = this.#connections('readers');
    this.control = this.#connections('control');
    this.background = this.#connections('background');
  }

  /** Runs `work` on a connection of its own that has no time-outs. */
  async withoutTimeouts<T>(work: (connections: Connections) => Promise<T>): Promise<T> {
    const connections = this.#connections('migrations');
    try {
      return await work(connections);
    } finally {
      await connections.close();
    }
  }

  /**
   * For a library that makes its own `pg` connections, such as BullMQ. They get none of the settings of
   * the pools above, and must be ended before the database is closed.
   */
  poolConfig(name: string): pg.PoolConfig {
    return { ...this.engine.clientConfig('ordinary', true), application_name: `holdfast ${name}` };
  }

  /** Throws, or hangs, unless the connections that requests need are answering. Busy ones count as answering. */
  async checkAnswering(): Promise<void> {
    if (this.embedded) return;
    await Promise.all(
      (this.readOnly ? [this.readers] : [this.readers, this.writer]).map((pool) => pool.pingIfIdle()),
    );
    this.engine.checkAnswering();
  }

  /** Vacuums and trims the embedded database, as far as it needs that. A Postgres server does its own. */
  maintain(): Promise<void> {
    return this.engine.maintain();
  }

  close(): Promise<void> {
    const pools = [this.writer, this.readers, this.control, this.background];
    return (this.#closed ??= Promise.all(pools.map((pool) => pool.close())).then(() => this.engine.close()));
  }

  #connections(role: Role): Connections {
    const priority = role === 'readers' || role === 'background' ? 'ordinary' : 'urgent';
    // A move over a poor network may be quiet for long, and no request waits for it.
    const watched = role !== 'migrations';
    // Each round trip that the writer makes under the head's lock holds up every other instance.
    const pipeline = role === 'writer' && !this.embedded;
    return new Connections(
      { ...this.engine.clientConfig(priority, watched), application_name: `holdfast ${role}`, pipeline },
      sessionSetUp(role, this.embedded, this.readOnly),
      LIMITS[role],
      (error) => this.#reportLoss(role, error),
    );
  }

  #reportLoss(pool: string, error: Error): void {
    if (!this.#closed) this.onWarning(`an idle database connection (${pool}) was lost: ${reasonOf(error)}`);
  }
}
