import { lockDataFolder, logger, StartupError } from '#service';
import { DataFolder, refuseMovedStore } from './data-folder.js';
import { Database } from './database.js';
import type { SecretFile } from './secret-file.js';

export interface StorageSettings {
  readonly dataFolder: string;
  /** Without one, the embedded database is used. */
  readonly databaseUrl: string | undefined;
  readonly databasePasswordFile: SecretFile | undefined;
  /** The operator says that the provider makes commits durable by other means. */
  readonly allowsFsyncOff: boolean;
  readonly readOnly: boolean;
}

/** The data folder, locked, and the database. */
export interface Storage {
  readonly files: DataFolder;
  readonly database: Database;
  close(): Promise<void>;
}

/** `usesFolder`: whether the caller will write there. The embedded database always does. */
export async function openStorage(settings: StorageSettings, usesFolder: boolean): Promise<Storage> {
  const { dataFolder, databaseUrl: url, readOnly } = settings;
  const files = new DataFolder(dataFolder);
  if (readOnly && url === undefined && !files.has('database')) {
    throw new StartupError(
      'no_log',
      `${dataFolder} holds no log to serve read-only; check --data and DATABASE_URL`,
    );
  }
  const needsLock = usesFolder || url === undefined;
  if (needsLock) files.create();
  const lock = needsLock ? await lockDataFolder(dataFolder) : undefined;
  try {
    if (url === undefined && !readOnly) refuseMovedStore(files);
    const database = await Database.open({
      url,
      passwordFile: settings.databasePasswordFile,
      dataFolder,
      readOnly,
      allowsFsyncOff: settings.allowsFsyncOff,
      onWarning: (message) => logger.warn(message),
    });
    return { files, database, close: () => database.close().finally(() => lock?.release()) };
  } catch (error) {
    await lock?.release();
    throw error;
  }
}
