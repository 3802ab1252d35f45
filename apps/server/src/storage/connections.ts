import pg from 'pg';
import { reasonOf } from '#service';

/** The database cannot do the work now, and may later. If this ends a write, its outcome is unknown. */
export class DatabaseUnavailableError extends Error {
  override readonly name = 'DatabaseUnavailableError';

  /** @param mayBeCommitted the statement left this process, and no answer says that it failed. */
  constructor(
    cause: unknown,
    readonly mayBeCommitted = false,
  ) {
    super(`the database is unavailable: ${reasonOf(cause)}`, { cause });
  }
}

// SQLSTATE classes: connection, resources (disk, memory), operator intervention (shutdown, statement
// time-out), system (I/O). Then: read-only, idle or transaction time-out, conflict with recovery or
// with another transaction, lock time-out.
const OUTAGE = /^(08|53|57|58|25006|25P03|25P04|40001|40P01|55P03)/;

/** Whether an error that the server sent is about its own state, rather than about the statement. */
function isOutage(error: pg.DatabaseError): boolean {
  // A migration by another instance has changed the columns of a statement that this connection prepared.
  if (error.routine === 'RevalidateCachedQuery') return true;
  return OUTAGE.test(error.code ?? '') || error.severity === 'FATAL' || error.severity === 'PANIC';
}

/** Who goes first where connections must take turns. */
export type Priority = 'urgent' | 'ordinary';

/** What `pg` connects to: a Postgres server, or the embedded database. */
export interface Engine {
  readonly embedded: boolean;
  /** `watched`: whether a connection that goes silent is given up. */
  clientConfig(priority: Priority, watched: boolean): pg.PoolConfig;
  /** Throws while a watched connection seems to have gone silent. */
  checkAnswering(): void;
  maintain(): Promise<void>;
  close(): Promise<void>;
}

export interface ConnectionLimits {
  /** Connections held open at most. */
  size: number;
  /** Callers that may wait for a connection; further ones are refused at once. */
  maxWaiting: number;
  /** How long an answer may take before its connection is destroyed; 0 is for ever. */
  silenceMs: number;
}

// Every int8 here is an index, a size or a time in milliseconds, all below 2^53.
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

/** A pool whose failures are told apart: `DatabaseUnavailableError`, or pg's error about the statement. */
export class Connections implements Queries {
  readonly #pool: pg.Pool;
  #callers = 0;
  #closed: Promise<void> | undefined;
  #onDrained: (() => void) | undefined;

  /** @param setUp SQL that each new connection runs first. */
  constructor(
    config: pg.PoolConfig,
    setUp: string,
    private readonly limits: ConnectionLimits,
    onLost: (error: Error) => void = () => {},
  ) {
    this.#pool = new pg.Pool({
      ...config,
      types,
      max: limits.size,
      // Idle connections stay, and their prepared statements with them.
      idleTimeoutMillis: 0,
      // Closing a connection that has gone silent never ends, and must not keep the process alive.
      allowExitOnIdle: true,
      // oxlint-disable-next-line typescript/no-misused-promises -- pg-pool awaits this hook
      onConnect: (client) =>
        client.query({ text: setUp, query_timeout: config.connectionTimeoutMillis } as pg.QueryConfig),
    });
    this.#pool.on('error', onLost);
  }

  async query<Row>(sql: string, values?: readonly unknown[]): Promise<Row[]> {
    const session = await this.#checkOut();
    try {
      return await session.query<Row>(sql, values);
    } finally {
      this.#checkIn(session);
    }
  }

  /** Commits if `work` returns, and rolls back if it throws. Inside it, query through `tx` alone. */
  transaction<T>(work: (tx: Queries) => Promise<T>): Promise<T> {
    return this.#transact(async (session) => {
      await session.run('BEGIN');
      return work(session);
    });
  }

  /**
   * A transaction that reads, and then writes at most once. Where the pool pipelines, BEGIN travels with the first
   * reads and COMMIT with the write, which resolves only once it is committed.
   */
  readThenWrite<T>(work: (reads: Queries, write: Queries) => Promise<T>): Promise<T> {
    return this.#transact((session) => {
      session.begin();
      return work(session, { query: (sql, values) => session.commitWith(sql, values) });
    });
  }

  /** A pool that is in use is left alone, so that this neither waits for others nor holds them up. */
  async pingIfIdle(): Promise<void> {
    if (this.#callers === 0) await this.query('SELECT');
  }

  /** Refuses new work, and lets running and waiting work finish. */
  close(): Promise<void> {
    // A pool that is ending would leave its waiting callers unanswered.
    return (this.#closed ??= new Promise<void>((resolve) => {
      if (this.#callers === 0) resolve();
      else this.#onDrained = resolve;
    }).then(() => this.#pool.end()));
  }

  async #transact<T>(work: (session: Session) => Promise<T>): Promise<T> {
    const session = await this.#checkOut();
    try {
      const result = await work(session);
      await session.commit();
      return result;
    } catch (error) {
      await session.rollBack();
      throw error;
    } finally {
      this.#checkIn(session);
    }
  }

  #checkOut(): Promise<Session> {
    return new Promise((resolve, reject) => {
      const { size, maxWaiting, silenceMs } = this.limits;
      if (this.#closed) throw new DatabaseUnavailableError(new Error('it is being closed'));
      if (this.#callers >= size + maxWaiting) {
        throw new DatabaseUnavailableError(new Error(`${maxWaiting} queries are already waiting`));
      }
      this.#callers++;
      this.#pool.connect((error, client) => {
        if (client) return resolve(new Session(client, silenceMs));
        this.#leave();
        reject(new DatabaseUnavailableError(error));
      });
    });
  }

  #checkIn(session: Session): void {
    session.release();
    this.#leave();
  }

  #leave(): void {
    if (--this.#callers === 0) this.#onDrained?.();
  }
}

export interface Queries {
  /** With values, the statement is prepared once per connection, so keep its text constant. */
  query<Row>(sql: string, values?: readonly unknown[]): Promise<Row[]>;
}

const MAX_PREPARED_STATEMENTS = 500;
const statementNames = new Map<string, string>();

function statementName(sql: string): string | undefined {
  let name = statementNames.get(sql);
  if (name === undefined && statementNames.size < MAX_PREPARED_STATEMENTS) {
    statementNames.set(sql, (name = `s${statementNames.size}`));
  }
  return name;
}

/** One use of a pooled connection, from check-out to release. */
class Session implements Queries {
  #lost: Error | undefined;
  #released = false;
  #hasSentCommit = false;
  #last: Promise<pg.QueryResult> | undefined;
  readonly #onError = (error: Error): void => void (this.#lost ??= error);

  /** @param silenceMs how long an answer may take before the connection is given up; 0 is for ever. */
  constructor(
    private readonly client: pg.PoolClient,
    private readonly silenceMs: number,
  ) {
    client.on('error', this.#onError);
  }

  query<Row>(sql: string, values?: readonly unknown[]): Promise<Row[]> {
    return this.run(sql, values).then((result) => result.rows as Row[]);
  }

  /** The result of the last statement in `sql`. Unless it pipelines, pg wants queries in turn. */
  run(sql: string, values?: readonly unknown[]): Promise<pg.QueryResult> {
    const send = (): Promise<pg.QueryResult> => this.#send(sql, values);
    return this.client.pipeline ? send() : (this.#last = this.#last?.then(send, send) ?? send());
  }

  /** Does not wait for the answer. Should it fail, the connection is given up, so no write can follow the reads. */
  begin(): void {
    this.run('BEGIN').catch(this.#onError);
  }

  async commit(): Promise<void> {
    if (this.#hasSentCommit) return;
    this.#hasSentCommit = true;
    // Postgres answers the COMMIT of a failed transaction with ROLLBACK, and no error.
    const { command } = await this.run('COMMIT');
    if (command !== 'COMMIT') throw new Error('the transaction was rolled back: a statement in it failed');
  }

  /** Ends the transaction, whether the statement works or not. */
  async commitWith<Row>(sql: string, values?: readonly unknown[]): Promise<Row[]> {
    if (this.#hasSentCommit) throw new Error('a query was sent after its transaction had ended');
    const [rows, committed] = [this.query<Row>(sql, values), this.commit()];
    await Promise.allSettled([rows, committed]);
    // The statement's own error says more than the rollback that follows from it.
    await rows;
    await committed;
    return rows;
  }

  /** Ends the transaction, if there is one. Should that fail, closing the connection does it. */
  async rollBack(): Promise<void> {
    await this.run('ROLLBACK').catch(this.#onError);
  }

  release(): void {
    this.#released = true;
    this.client.off('error', this.#onError);
    this.client.release(this.#lost);
  }

  #send(sql: string, values?: readonly unknown[]): Promise<pg.QueryResult> {
    return new Promise((resolve, reject) => {
      if (this.#released) throw new Error('a query was sent after its transaction had ended');
      if (this.#lost) throw new DatabaseUnavailableError(this.#lost);
      const timer = this.silenceMs ? setTimeout(() => this.#giveUp(), this.silenceMs) : undefined;
      const name = values?.length ? statementName(sql) : undefined;
      this.client.query({ name, text: sql, values: values as unknown[] }, (error, result) => {
        clearTimeout(timer);
        if (error) reject(this.#classify(error));
        else resolve(Array.isArray(result) ? (result.at(-1) as pg.QueryResult) : result);
      });
    });
  }

  #giveUp(): void {
    this.client.connection.stream.destroy(new Error(`no answer came in ${this.silenceMs / 1000} s`));
  }

  #classify(error: Error): Error {
    if (error instanceof pg.DatabaseError && !isOutage(error)) return error;
    // Not reused even if it lives: after a failover, only a new connection finds the new primary.
    this.#lost ??= error;
    // A TypeError is pg refusing a value that it cannot send.
    if (error instanceof TypeError) return error;
    const hasFailed = error instanceof pg.DatabaseError && error.severity === 'ERROR';
    return new DatabaseUnavailableError(error, !hasFailed);
  }
}

export async function hasTable(queries: Queries, name: string): Promise<boolean> {
  return (await queries.query('SELECT WHERE to_regclass($1) IS NOT NULL', [name])).length > 0;
}
