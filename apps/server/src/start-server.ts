import type { AddressInfo } from 'node:net';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { AppModule } from './app.module.js';
import { Config, type Environment, type ServerFlags } from './config.js';
import { refreshClientFiles } from './data-folder/client-files.js';
import { checkSchema, migrate } from './database/migrations.js';
import { explainStartup } from './explain-startup.js';
import { createApp } from './http/create-app.js';
import { openLog, openLogReadOnly } from './identity/open-log.js';
import { openStorage, type Storage } from './storage.js';
import { LogHead } from './tree/log-head.js';

/** How long connections get to finish once the server is closing. */
const CLOSE_TIMEOUT_MS = 10_000;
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
  /** Commits and answers what was accepted, then lets go of everything. */
  close(): Promise<void>;
}

export function startServer(flags: ServerFlags, env: Environment = process.env): Promise<RunningServer> {
  return explainStartup(async () => {
    const config = new Config(flags, env);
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
  const log = await (config.readOnly ? openLogReadOnly(storage) : openLog(storage, { localRecorder: true }));

  const app = await createApp(AppModule.forLog(storage, log));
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
      close: () => (closed ??= closeApp(app).finally(() => storage.close())),
    };
  } catch (error) {
    await app.close();
    throw error;
  }
}

async function closeApp(app: NestFastifyApplication): Promise<void> {
  const server = app.getHttpServer();
  // A connection that was busy when closing began would otherwise stay for its whole keep-alive time.
  const sweep = setInterval(() => server.listening || server.closeIdleConnections(), 50);
  const deadline = setTimeout(() => server.closeAllConnections(), CLOSE_TIMEOUT_MS);
  try {
    await app.close();
  } finally {
    clearInterval(sweep);
    clearTimeout(deadline);
  }
}
