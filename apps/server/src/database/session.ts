import pg from 'pg';
import { DatabaseUnavailableError, isOutage } from './errors.js';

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
export class Session implements Queries {
  #lost: Error | undefined;
  #released = false;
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

  /** The result of the last statement in `sql`. A tree reads several tiles at once, and pg wants queries in turn. */
  run(sql: string, values?: readonly unknown[]): Promise<pg.QueryResult> {
    const send = (): Promise<pg.QueryResult> => this.#send(sql, values);
    return (this.#last = this.#last?.then(send, send) ?? send());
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
    return error instanceof TypeError ? error : new DatabaseUnavailableError(error);
  }
}
