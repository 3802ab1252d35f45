import type { AddressInfo } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { closeApp, logger, logProcessWarnings, seeRunbook, StartupError, type Environment } from '#service';
import { formatVerifierKey } from '#tlog';
import { readTokenSources } from '../api/auth/read-tokens.js';
import { createApp } from '../api/http/create-app.js';
import { RequestLogger } from '../api/http/request-logger.js';
import { LogHead } from '../log/head.js';
import { readHold } from '../log/hold.js';
import { readLatestCheckpoint } from '../log/tree.store.js';
import { checkSchema, migrate } from '../storage/migrations.js';
import { openStorage, type Storage } from '../storage/open-storage.js';
import { AppModule } from './app.module.js';
import { refreshClientFiles, trustFileDiffers } from './client-files.js';
import { Config, type ServerFlags } from './config.js';
import { explainStartup } from './explain-startup.js';
import { openLog, openLogReadOnly, refuseEmptyDatabase } from './open-log.js';

const LISTEN_BACKLOG = 4096;

export interface RunningServer {
  readonly url: string;
  readonly origin: string;
  readonly vkey: string;
  readonly size: number;
  readonly dataFolder: string;
  /** This start created the log. */
  readonly created: boolean;
  readonly embedded: boolean;
  readonly readOnly: boolean;
  /** Why a restore has left the log read-only. */
  readonly hold?: string;
  /** Of a private log: where its read tokens are. */
  readonly readTokens?: readonly string[];
  /** What suggests that this log, which is public, was meant to be private. */
  readonly unusedReadTokens?: readonly string[];
  /** The path of client.env, if the data folder has one. */
  readonly clientEnv?: string;
  /** The names of the witnesses. */
  readonly witnesses: readonly string[];
  /** The path of trust.txt, if that asks for other witnesses than these. */
  readonly differingTrustFile?: string;
  /** `/trust` leaves those out. */
  readonly hasRetiredKeys: boolean;
  /** Commits and answers what was accepted, then lets go of everything. */
  readonly close: () => Promise<void>;
}

/** `onStarting` is called once the settings are found good, before the slow part. */
export function startServer(
  flags: ServerFlags,
  env: Environment = process.env,
  onStarting?: () => void,
): Promise<RunningServer> {
  return explainStartup(async () => {
    const config = new Config(flags, env);
    logger.level = config.logLevel;
    logProcessWarnings();
    onStarting?.();
    return (
      (await openAndServe(config)) ?? (await openAndServe(new Config({ ...flags, readOnly: true }, env)))!
    );
  });
}

/** Undefined, with everything closed, if it is to write and a restore holds the log. */
async function openAndServe(config: Config): Promise<RunningServer | undefined> {
  const storage = await openStorage(config, !config.readOnly);
  const { database } = storage;
  let server: RunningServer | undefined;
  try {
    if (!config.readOnly) await refuseEmptyDatabase(config, storage);
    await (config.readOnly ? checkSchema(database) : migrate(database));
    const hold = await readHold(database.control);
    if (hold === undefined || config.readOnly) server = await serve(config, storage, hold);
    return server;
  } finally {
    if (server === undefined) await storage.close();
  }
}

async function serve(config: Config, storage: Storage, hold: string | undefined): Promise<RunningServer> {
  const { files, database } = storage;
  if (hold !== undefined && !(await readLatestCheckpoint(database.control))) {
    throw new StartupError(
      'restore_unfinished',
      `the restore into this database has reached no checkpoint, so there is nothing to serve: ${hold}. ` +
        `Run "holdfast restore" again; ${seeRunbook('backup-and-restore')}`,
    );
  }
  const log = await (config.readOnly ? openLogReadOnly(config, storage) : openLog(config, storage, 'serve'));

  // By default V8 lets the heap grow to four times what is live. With the young generation that `serve` gives it,
  // this limit costs 1,024 clients no rate that shows.
  setFlagsFromString('--heap-growing-percent=80');
  const requestLogger = new RequestLogger();
  const app = await createApp(AppModule.forLog(config, storage, log, requestLogger), requestLogger);
  await app.init();
  try {
    await app.listen({ port: config.port, host: config.host, backlog: LISTEN_BACKLOG });
    const { port } = app.getHttpServer().address() as AddressInfo;
    if (!config.readOnly) refreshClientFiles(files, log.identity, config, port);
    let closed: Promise<void> | undefined;
    return {
      url: config.localUrl(port),
      origin: log.identity.origin,
      vkey: formatVerifierKey(log.identity.keys.active[0]!),
      size: app.get(LogHead).current.tree.size,
      dataFolder: config.dataFolder,
      created: log.created,
      embedded: database.embedded,
      readOnly: config.readOnly,
      hold,
      [config.isPrivate ? 'readTokens' : 'unusedReadTokens']: readTokenSources(config),
      clientEnv: files.has('client.env') ? files.path('client.env') : undefined,
      witnesses: config.witnesses.file?.witnesses.map(({ name }) => name) ?? [],
      differingTrustFile:
        !config.readOnly && trustFileDiffers(files, config.witnesses.file)
          ? files.path('trust.txt')
          : undefined,
      hasRetiredKeys: log.identity.keys.all.length > log.identity.keys.active.length,
      close: () => (closed ??= closeApp(app).finally(() => storage.close())),
    };
  } catch (error) {
    await app.close();
    throw error;
  }
}
