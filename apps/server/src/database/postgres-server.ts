import pg from 'pg';
import { StartupError } from '#service';
import type { Engine } from './engine.js';
import { reasonOf } from './errors.js';

const OLDEST_VERSION = 15;
const CONNECT_TIMEOUT_MS = 5_000;

interface ServerFacts {
  version: number;
  fsync: boolean;
  fullPageWrites: boolean;
  standby: boolean;
}

/** Checks that the server at `url` can be reached, and is fit to hold a log. */
export async function openPostgresServer(
  url: string,
  readOnly: boolean,
  onWarning: (message: string) => void,
): Promise<Engine> {
  const config: pg.ClientConfig = {
    connectionString: url.trim().replace(/^postgres(ql)?:/i, (scheme) => scheme.toLowerCase()),
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
  const client = clientFor(config);
  const name = `the database "${client.database}" at ${client.host}:${client.port}`;
  const facts = await readFacts(client, name);
  if (facts.version < OLDEST_VERSION) {
    throw new StartupError(
      'database_too_old',
      `${name} runs Postgres ${facts.version}. Upgrade it to ${OLDEST_VERSION} or later.`,
    );
  }
  if (!readOnly) checkWritable(facts, name, onWarning);
  return { embedded: false, clientConfig: () => config, upkeep: async () => {}, close: async () => {} };
}

function clientFor(config: pg.ClientConfig): pg.Client {
  // Neither the URL nor a parser's complaint about it is repeated: either may hold the password.
  const malformed = new StartupError(
    'database_url_malformed',
    'DATABASE_URL is not a Postgres URL. Write it as postgres://user:password@host:5432/database, and percent-encode any / ? # or @ in the user, password or database name.',
  );
  const url = config.connectionString ?? '';
  // With a bare / ? or # in a password, its pieces would be taken for the port and the database, and shown.
  if (!/^postgres(ql)?:\/\//.test(url) || /:\/\/[^/?#@]*:[^/?#@]*[/?#].*@/.test(url)) throw malformed;
  try {
    return new pg.Client({ ...config, query_timeout: CONNECT_TIMEOUT_MS });
  } catch (error) {
    const { path, code } = error as NodeJS.ErrnoException;
    if (path === undefined) throw malformed;
    throw new StartupError(
      'database_url_malformed',
      `DATABASE_URL names the file ${path}, which cannot be read (${code}). Correct the path.`,
    );
  }
}

async function readFacts(client: pg.Client, name: string): Promise<ServerFacts> {
  // The call that is waiting fails with the same error.
  client.on('error', () => {});
  try {
    await client.connect();
    const { rows } = await client.query<ServerFacts>(
      `SELECT current_setting('server_version_num')::int / 10000 AS version,
              current_setting('fsync')::bool AS fsync,
              current_setting('full_page_writes')::bool AS "fullPageWrites",
              pg_is_in_recovery() AS standby`,
    );
    return rows[0]!;
  } catch (error) {
    // SQLSTATE: bad credentials, no such database, no right to connect.
    const refused = error instanceof pg.DatabaseError && /^(28|3D|42501)/.test(error.code ?? '');
    throw new StartupError(
      refused ? 'database_refused' : 'database_unreachable',
      refused
        ? `${name} refused the connection: ${reasonOf(error)}. Check the user, password and database in DATABASE_URL.`
        : `${name} cannot be reached: ${reasonOf(error)}. Check DATABASE_URL, and that Postgres is running.`,
      3,
    );
  } finally {
    await client.end();
  }
}

function checkWritable(facts: ServerFacts, name: string, onWarning: (message: string) => void): void {
  if (facts.standby) {
    throw new StartupError(
      'database_is_standby',
      `${name} is a standby, which takes no writes. Point DATABASE_URL at the primary, or serve with --read-only.`,
    );
  }
  if (!facts.fsync) {
    throw new StartupError(
      'database_not_durable',
      `${name} runs with fsync=off, so a power cut could lose entries that have receipts. Set fsync=on.`,
    );
  }
  if (!facts.fullPageWrites) {
    onWarning(
      `${name} runs with full_page_writes=off. Turn it on, unless its file system never tears a page.`,
    );
  }
}
