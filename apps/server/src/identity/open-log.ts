import { randomBytes } from 'node:crypto';
import { StartupError } from '#service';
import { generateSignerKey, quote, TlogError } from '#tlog';
import type { Config } from '../config.js';
import { writeClientEnv } from '../data-folder/client-files.js';
import type { DataFolder } from '../data-folder/data-folder.js';
import { insertCredential, insertRecorder } from '../recorders/recorder.store.js';
import { hashToken, newToken } from '../recorders/token.js';
import type { Storage } from '../storage.js';
import { insertLog, readIdentity } from './identity.store.js';
import type { LogIdentity } from './log-identity.js';
import { LogKey } from './log-key.js';

export interface OpenLog {
  readonly identity: LogIdentity;
  /** Absent when read-only. */
  readonly key?: LogKey;
  readonly created: boolean;
}

export async function openLogReadOnly({ config, database }: Storage): Promise<OpenLog> {
  const identity = await readIdentity(database.control);
  if (identity === undefined)
    throw new StartupError('no_log', 'the database holds no log to serve read-only');
  checkOrigin(config, identity);
  return { identity, created: false };
}

/**
 * Pairs the data folder's key with the database's log. A log is only ever created along with a new key,
 * because one key must never sign two histories.
 */
export async function openLog(storage: Storage, options: { localRecorder: boolean }): Promise<OpenLog> {
  const { config, files, database } = storage;
  const isNew = (await readIdentity(database.control)) === undefined && !files.has('log.key');
  const created = isNew && (await createLog(storage, options.localRecorder));

  const identity = await readIdentity(database.control);
  if (identity === undefined) throw keyWithoutLog(storage, 'log.key');
  // The key takes its name only once its log is committed, so a crash in between is finished here.
  if (!files.has('log.key') && readKey(files, 'log.key.new')?.verifierKey === identity.verifierKey) {
    files.rename('log.key.new', 'log.key');
  }

  const key = readKey(files, 'log.key');
  if (key === undefined) {
    throw new StartupError(
      'missing_key',
      `the database holds the log ${identity.origin}, but ${files.path('log.key')} is missing. ` +
        'Copy log.key from the instance that created the log, or serve it with --read-only',
    );
  }
  if (key.verifierKey !== identity.verifierKey) {
    throw new StartupError(
      'wrong_key',
      `the database holds the log ${identity.verifierKey}, but ${files.path('log.key')} is the key of ` +
        `${key.verifierKey}. Check DATABASE_URL and --data`,
    );
  }
  checkOrigin(config, identity);
  if (!files.has('admin.token')) files.write('admin.token', `${newToken()}\n`);
  return { identity, key, created };
}

/** False if another instance, with another key, got there first. */
async function createLog(storage: Storage, localRecorder: boolean): Promise<boolean> {
  const { config, files, database } = storage;
  if (files.has('released.checkpoint')) throw keyWithoutLog(storage, 'released.checkpoint');

  const keyText = generateSignerKey(config.origin ?? `holdfast.local/${randomBytes(6).toString('hex')}`);
  const key = new LogKey(keyText);
  files.write('log.key.new', `${keyText}\n`);
  const created = await database.control.transaction(async (transaction) => {
    if (!(await insertLog(transaction, key))) return false;
    if (localRecorder) {
      const token = newToken();
      const local = await insertRecorder(transaction, { name: 'local', kind: 'token' });
      await insertCredential(transaction, key, local!, hashToken(token));
      writeClientEnv(files, config.localUrl(), token);
    }
    return true;
  });
  if (!created) files.remove('log.key.new');
  return created;
}

function readKey(files: DataFolder, file: 'log.key' | 'log.key.new'): LogKey | undefined {
  const text = files.read(file);
  try {
    return text === undefined ? undefined : new LogKey(text);
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new StartupError('malformed_key', `${files.path(file)} is not a log key: ${error.message}`);
  }
}

function checkOrigin({ origin }: Config, identity: LogIdentity): void {
  if (origin === undefined || origin === identity.origin) return;
  throw new StartupError(
    'wrong_origin',
    `this log's origin is ${quote(identity.origin)}, and cannot become ${quote(origin)}. ` +
      'Leave the origin out, or start a new log with an empty data folder and database',
  );
}

function keyWithoutLog({ files, database }: Storage, file: 'log.key' | 'released.checkpoint'): StartupError {
  return new StartupError(
    'key_without_log',
    `${files.path(file)} belongs to an existing log, but the ${database.embedded ? 'embedded ' : ''}database is ` +
      "empty, and one key must never sign two histories. Set DATABASE_URL to that log's database, or start a new " +
      'log with an empty data folder',
  );
}
