import pg from 'pg';
import { reasonOf, StartupError } from '#service';
import type { Engine } from '../connections.js';
import { CONNECT_TIMEOUT_MS, ServerClient, UnboundError, type ServerConfig } from './client.js';
import { DeadConnectionDetector } from './dead-connections.js';
import { PoolerCheck } from './pooler.js';

const OLDEST_VERSION = 15;

interface ServerFacts {
  version: number;
  fsync: boolean;
  fullPageWrites: boolean;
  standby: boolean;
}

interface ServerOptions {
  readOnly: boolean;
  allowsFsyncOff: boolean;
  onWarning: (message: string) => void;
}

/** Checks that the server at `address` can be reached, and is fit to hold a log. It sets nothing before that. */
export async function openPostgresServer(address: ServerConfig, options: ServerOptions): Promise<Engine> {
  const config: ServerConfig = {
    ...address,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
  const brief = { ...config, query_timeout: CONNECT_TIMEOUT_MS };
  const client = new ServerClient(brief);
  const name = `the database "${client.database}" at ${client.host}:${client.port}`;
  const detector = new DeadConnectionDetector(config, options.onWarning);
  const pooler = new PoolerCheck(name, async () => {
    const tester = new ServerClient(brief);
    detector.add(tester);
    await tester.connect();
    return tester;
  });
  try {
    const facts = await readFacts(client, name);
    if (!client.isDirect) await testPooler(pooler, name);
    checkFacts(facts, name, options);
  } catch (error) {
    detector.close();
    throw error;
  }

  class WatchedClient extends ServerClient {
    protected override async open(): Promise<void> {
      detector.add(this);
      await super.open();
      await pooler.admit(this);
    }
  }
  return {
    embedded: false,
    clientConfig: (_priority, watched) => ({ ...config, Client: watched ? WatchedClient : ServerClient }),
    checkAnswering: () => detector.check(),
    maintain: async () => {},
    close: async () => detector.close(),
  };
}

async function readFacts(client: ServerClient, name: string): Promise<ServerFacts> {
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
    throw connectionFailure(name, error as NodeJS.ErrnoException);
  } finally {
    await client.close();
  }
}

async function testPooler(pooler: PoolerCheck, name: string): Promise<void> {
  try {
    await pooler.test();
  } catch (error) {
    if (error instanceof StartupError) throw error;
    throw new StartupError(
      'database_unreachable',
      `${name} is behind a connection pooler that did not serve two connections at once: ${reasonOf(error)}. ` +
        "Give its pool room for all of Holdfast's, or use the database's direct address.",
      3,
    );
  }
}

function connectionFailure(name: string, error: NodeJS.ErrnoException): StartupError {
  const { code = '' } = error;
  const reason = reasonOf(error);
  const untrusted = (advice: string): StartupError =>
    new StartupError('database_untrusted', `${name} has a certificate that is refused: ${reason}. ${advice}`);
  const refused = (cause: string, advice: string): StartupError =>
    new StartupError('database_refused', `${name} refused the connection: ${cause}. ${advice}`, 3);

  if (error instanceof UnboundError) {
    return new StartupError(
      'database_untrusted',
      `${name} does not meet channel_binding=require: ${reason}. Connect over TLS to Postgres itself, as a role ` +
        'with a scram-sha-256 password. If that is so already, something in between may be posing as the server.',
    );
  }
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return untrusted('In DATABASE_URL, use a host name that the certificate lists.');
  if (/^CERT_(HAS_EXPIRED|NOT_YET_VALID)/.test(code))
    return untrusted("Renew it, or correct this machine's clock.");
  if (/^(?!ERR_).*(CERT|UNABLE_TO_VERIFY)/.test(code))
    return untrusted("In DATABASE_URL, set sslrootcert to the file of the server's certificate authority.");
  if (reason.includes('does not support SSL'))
    return refused('it has no TLS', 'Set ssl=on in Postgres, or sslmode=disable in DATABASE_URL.');
  if (reason.includes('client password must be'))
    return refused('it asks for a password', 'Set DATABASE_PASSWORD_FILE, or put one in DATABASE_URL.');
  // SQLSTATE: bad credentials, no such database, no right to connect.
  if (error instanceof pg.DatabaseError && /^(28|3D|42501)/.test(code)) {
    return refused(
      reason,
      reason.endsWith('no encryption')
        ? 'If it demands TLS, add sslmode=verify-full to DATABASE_URL.'
        : 'Check the user, password and database in DATABASE_URL.',
    );
  }
  return new StartupError(
    'database_unreachable',
    `${name} cannot be reached: ${reason}. Check DATABASE_URL, and that Postgres is running.`,
    3,
  );
}

function checkFacts(facts: ServerFacts, name: string, options: ServerOptions): void {
  if (facts.version < OLDEST_VERSION) {
    throw new StartupError(
      'database_too_old',
      `${name} runs Postgres ${facts.version}. Upgrade it to ${OLDEST_VERSION} or later.`,
    );
  }
  if (options.readOnly) return;
  if (facts.standby) {
    throw new StartupError(
      'database_is_standby',
      `${name} is a standby, which takes no writes. Point DATABASE_URL at the primary, or serve with --read-only.`,
    );
  }
  if (!facts.fsync && !options.allowsFsyncOff) {
    throw new StartupError(
      'database_not_durable',
      `${name} runs with fsync=off, so a power cut could lose entries that have receipts. Set fsync=on. ` +
        'If its provider makes commits durable by other means, as Neon does, set HOLDFAST_ALLOW_FSYNC_OFF=true.',
    );
  }
  if (!facts.fsync) {
    options.onWarning(
      `${name} runs with fsync=off, which HOLDFAST_ALLOW_FSYNC_OFF allows. Entries survive a power cut only if its provider sees to that.`,
    );
  } else if (!facts.fullPageWrites) {
    options.onWarning(
      `${name} runs with full_page_writes=off. Turn it on, unless its file system never tears a page.`,
    );
  }
}
