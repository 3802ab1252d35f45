import { StartupError, type Environment } from '#service';
import { Config, type ServerFlags } from './config.js';
import { refreshClientFiles } from './data-folder/client-files.js';
import { migrate } from './database/migrations.js';
import { explainStartup } from './explain-startup.js';
import { openLog } from './identity/open-log.js';
import { openStorage, type Storage } from './storage.js';

export interface NewLog {
  readonly origin: string;
  readonly vkey: string;
  readonly dataFolder: string;
  readonly trustFile: string;
  readonly keyFile: string;
  readonly adminTokenFile: string;
}

/** Creates a log and its key, with no recorder. */
export function initLog(flags: ServerFlags, env: Environment = process.env): Promise<NewLog> {
  return withStorage(flags, env, true, async (storage) => {
    const { config, files, database } = storage;
    await migrate(database, undefined, flags.runtimeRole);
    const { identity, created } = await openLog(storage, 'init');
    if (!created) {
      throw new StartupError(
        'log_exists',
        `${config.dataFolder} already holds the log ${identity.origin}; start it with "holdfast serve"`,
      );
    }
    refreshClientFiles(files, identity.key, config, config.port);
    return {
      origin: identity.origin,
      vkey: identity.verifierKey,
      dataFolder: config.dataFolder,
      trustFile: files.path('trust.txt'),
      keyFile: config.logKeyFile.path,
      adminTokenFile: config.adminTokenFile.path,
    };
  });
}

export function migrateDatabase(
  flags: ServerFlags,
  env: Environment = process.env,
): Promise<{ applied: string[] }> {
  return withStorage(flags, env, false, async ({ database }) => ({
    applied: await migrate(database, undefined, flags.runtimeRole),
  }));
}

function withStorage<Result>(
  flags: ServerFlags,
  env: Environment,
  usesFolder: boolean,
  work: (storage: Storage) => Promise<Result>,
): Promise<Result> {
  return explainStartup(async () => {
    const config = new Config(flags, env);
    if (flags.runtimeRole !== undefined && config.databaseUrl === undefined) {
      throw new StartupError(
        'invalid_configuration',
        '--runtime-role needs a Postgres server; set DATABASE_URL',
      );
    }
    const storage = await openStorage(config, usesFolder);
    return work(storage).finally(() => storage.close());
  });
}
