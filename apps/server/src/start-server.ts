import type { AddressInfo } from 'node:net';
import { closeApp, logger, logProcessWarnings, type Environment } from '#service';
import { AppModule } from './app.module.js';
import { Config, type ServerFlags } from './config.js';
import { refreshClientFiles, trustFileDiffers } from './data-folder/client-files.js';
import { DataFolder } from './data-folder/data-folder.js';
import { checkSchema, migrate } from './database/migrations.js';
import { explainStartup } from './explain-startup.js';
import { tuneGarbageCollector } from './garbage-collector.js';
import { createApp } from './http/create-app.js';
import { Traffic } from './http/traffic.js';
import { openLog, openLogReadOnly } from './identity/open-log.js';
import { openStorage, type Storage } from './storage.js';
import { LogHead } from './tree/log-head.js';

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
  /** The path of client.env, if the data folder has one. */
  readonly clientEnv?: string;
  /** The names of the witnesses. */
  readonly witnesses: readonly string[];
  /** The path of trust.txt, if that asks for other witnesses than these. */
  readonly differingTrustFile?: string;
  /** Commits and answers what was accepted, then lets go of everything. */
  close(): Promise<void>;
}

/** `onStarting` is called once the settings are found good, before the slow part. */
export function startServer(
  flags: ServerFlags,
  env: Environment = process.env,
  onStarting?: (createsDatabase: boolean) => void,
): Promise<RunningServer> {
  return explainStartup(async () => {
    const config = new Config(flags, env);
    logger.level = config.logLevel;
    logProcessWarnings();
    const isEmbedded = config.databaseUrl === undefined;
    onStarting?.(isEmbedded && !config.readOnly && !new DataFolder(config.dataFolder).has('database'));
    const storage = await openStorage(config, !config.readOnly);
    try {
      return await serve(storage);
    } catch (error) {
      await storage.close();
      throw error;
    }
  });
}

async function serve(storage: Storage): Promise<RunningServer> {
  const { config, files, database } = storage;
  await (config.readOnly ? checkSchema(database) : migrate(database));
  const log = await (config.readOnly ? openLogReadOnly(storage) : openLog(storage, 'serve'));

  tuneGarbageCollector();
  const traffic = new Traffic();
  const app = await createApp(AppModule.forLog(storage, log, traffic), traffic);
  await app.init();
  try {
    await app.listen({ port: config.port, host: config.host, backlog: LISTEN_BACKLOG });
    const { port } = app.getHttpServer().address() as AddressInfo;
    if (!config.readOnly) refreshClientFiles(files, log.identity.key, config, port);
    let closed: Promise<void> | undefined;
    return {
      url: config.localUrl(port),
      origin: log.identity.origin,
      vkey: log.identity.verifierKey,
      size: app.get(LogHead).current.tree.size,
      dataFolder: config.dataFolder,
      created: log.created,
      embedded: database.embedded,
      clientEnv: files.has('client.env') ? files.path('client.env') : undefined,
      witnesses: config.witnesses?.witnesses.map(({ name }) => name) ?? [],
      differingTrustFile:
        !config.readOnly && trustFileDiffers(files, config.witnesses) ? files.path('trust.txt') : undefined,
      close: () => (closed ??= closeApp(app).finally(() => storage.close())),
    };
  } catch (error) {
    await app.close();
    throw error;
  }
}
