import { sharedCall, StartupError } from '#service';
import { sessionName, type ServerClient } from './client.js';

/** An idle pool shows itself in the first. Only a busy one can pass a round, by chance. */
const ROUNDS = 4;
/** Means nothing to Postgres, so it harms nobody who inherits it. */
const MARKER = 'holdfast.pooler_test';

/**
 * Holdfast keeps settings, prepared statements and LISTEN on its connections. A pooler that lends their sessions to
 * others would break it, and hand those settings on. So none is made until the pooler has been tested.
 */
export class PoolerCheck {
  /** A pooler that is restarted, perhaps in another mode, ends all of these. */
  #passed: ServerClient[] = [];

  /** @param connect opens a connection on which nothing is set. */
  constructor(
    private readonly name: string,
    private readonly connect: () => Promise<ServerClient>,
  ) {}

  /** Throws unless the session of this new connection will be its own. */
  async admit(client: ServerClient): Promise<void> {
    if (client.isDirect) return;
    this.#passed = this.#passed.filter(({ connection }) => !connection.stream.destroyed);
    if (this.#passed.length === 0) await this.test();
    this.#passed.push(client);
  }

  readonly test = sharedCall(async (): Promise<void> => {
    await this.#using(async (first) => {
      if (await this.#using((second) => areShared(first, second))) {
        throw this.#refusal(
          'in transaction or statement mode, which lends one session to many clients',
          "Use the database's direct address, or a pooler in session mode (PgBouncer: pool_mode = session)",
        );
      }
      await first.query(`SET ${MARKER} = 'set'`);
    });
    // PgBouncer hands out first the session that it took back last.
    await this.#using(async (next) => {
      const { rowCount } = await next.query(`SELECT WHERE current_setting('${MARKER}', true) = 'set'`);
      if (rowCount === 0) return;
      await next.query(`RESET ${MARKER}`);
      throw this.#refusal(
        "that passes one client's settings on to the next",
        "Use the database's direct address, or have it reset sessions (PgBouncer: server_reset_query = DISCARD ALL)",
      );
    });
  });

  async #using<T>(work: (client: ServerClient) => Promise<T>): Promise<T> {
    const client = await this.connect();
    return work(client).finally(() => client.close());
  }

  #refusal(kind: string, advice: string): StartupError {
    return new StartupError(
      'database_pooled',
      `${this.name} is behind a connection pooler, such as PgBouncer, ${kind}. ${advice}.`,
    );
  }
}

/** A pool that lends the same session again gives both the same; one that lends them in turn changes each one's. */
async function areShared(first: ServerClient, second: ServerClient): Promise<boolean> {
  if (first.session === second.session) return true;
  for (let round = 0; round < ROUNDS; round++) {
    for (const client of [first, first, second, second]) {
      const { rows } = await client.query<{ session: string }>(
        `SELECT ${sessionName('pg_backend_pid()')} AS session`,
      );
      if (rows[0]!.session !== client.session) return true;
    }
  }
  return false;
}
