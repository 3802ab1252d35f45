import pg from 'pg';

export const CONNECT_TIMEOUT_MS = 5_000;

export interface ServerConfig extends pg.ClientConfig {
  /** `channel_binding=require`, which pg does not know. */
  requireChannelBinding?: boolean;
}

/** SQL for the name of a session. A process id alone could be another's after a failover. */
export const sessionName = (pid: string): string =>
  `concat(${pid}, ' ', extract(epoch FROM pg_postmaster_start_time()))`;

/** A connection to a Postgres server, which has logged in as the URL demands and knows its session. */
export class ServerClient extends pg.Client {
  /** pg's own: false from sending a statement until its answer has ended. */
  declare readonly readyForQuery: boolean | undefined;
  /** pg's own: what the other end gave as its process id. A pooler makes one up. */
  declare readonly processID: number | null;
  /** Absent until it is connected. */
  session: string | undefined;
  /** Postgres itself is at the other end, so that nobody else will get this session. */
  isDirect = false;
  readonly #checkBinding: (() => void) | undefined;

  constructor(config: ServerConfig = {}) {
    super(config);
    if (config.requireChannelBinding) this.#checkBinding = watchBinding(this.connection);
    // The call that is waiting fails with the same error.
    this.on('error', () => {});
  }

  override connect(): Promise<pg.Client>;
  override connect(callback: (error: never, client: pg.Client) => void): void;
  override connect(callback?: (error: never, client: pg.Client) => void): Promise<pg.Client> | void {
    const opening = this.open().then(
      () => this,
      (error: unknown) => {
        this.destroy();
        throw error;
      },
    );
    if (callback === undefined) return opening;
    opening.then(
      () => callback(null as never, this),
      (error: unknown) => callback(error as never, this),
    );
  }

  /** Says goodbye, without waiting for ever on a server that has gone silent. */
  async close(): Promise<void> {
    const deadline = setTimeout(() => this.destroy(), CONNECT_TIMEOUT_MS);
    await this.end();
    clearTimeout(deadline);
  }

  /** Does not wait for the server, which may have gone silent. What is waiting fails with `cause`. */
  destroy(cause?: Error): void {
    this.connection.stream.destroy(cause);
  }

  protected async open(): Promise<void> {
    await super.connect();
    this.#checkBinding?.();
    const { rows } = await this.query<{ pid: number; session: string }>(
      `SELECT pg_backend_pid() AS pid, ${sessionName('pg_backend_pid()')} AS session`,
    );
    this.isDirect = rows[0]!.pid === this.processID;
    this.session = rows[0]!.session;
  }
}

/** The server did not prove that it is the one at the other end of this TLS connection. */
export class UnboundError extends Error {
  override readonly name = 'UnboundError';
}

/**
 * pg binds a login to its TLS connection if the server offers that, and otherwise logs in without. This hangs up
 * before a password is used in any other way. The function returned throws unless the finished login was bound.
 */
function watchBinding(connection: pg.Connection): () => void {
  let offered = false;
  let finished = false;
  const refuse = (cause: string): void => void connection.stream.destroy(new UnboundError(cause));
  connection
    .prependListener('authenticationCleartextPassword', () => refuse('it asks for the password itself'))
    .prependListener('authenticationMD5Password', () => refuse('it asks for an MD5 password'))
    .prependListener('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
      offered = mechanisms.includes('SCRAM-SHA-256-PLUS');
      if (!offered) refuse('it does not offer SCRAM-SHA-256-PLUS');
    })
    // pg fails the connection if the server's proof in this message is false.
    .prependListener('authenticationSASLFinal', () => (finished = offered));
  return () => {
    if (!finished) throw new UnboundError('it let Holdfast in without proving that it knows the password');
  };
}
