import { randomBytes } from 'node:crypto';
import { newToken } from '#anchor';
import { renameDurablySync, seeRunbook, StartupError, writeDurablySync } from '#service';
import { generateSignerKey, quote, TlogError } from '#tlog';
import { hashToken, insertCredential, insertRecorder } from '../api/auth/recorder.store.js';
import { insertLog, readIdentity, type LogIdentity } from '../log/identity.js';
import { parseLogKeys, type LogKeys } from '../log/keys.js';
import { refuseUnfinishedMove } from '../storage/data-folder.js';
import type { Storage } from '../storage/open-storage.js';
import { SecretFile } from '../storage/secret-file.js';
import { writeClientEnv } from './client-files.js';
import type { Config } from './config.js';

export interface OpenLog {
  readonly identity: LogIdentity;
  /** Absent when read-only. */
  readonly keys?: LogKeys;
  readonly created: boolean;
}

export async function openLogReadOnly(config: Config, { database }: Storage): Promise<OpenLog> {
  const identity = await readIdentity(database.control);
  if (identity === undefined)
    throw new StartupError('no_log', 'the database holds no log to serve read-only');
  checkOrigin(config, identity);
  return { identity, created: false };
}

/**
 * Pairs the key with the database's log. A log is only ever created along with a new key, because one key must
 * never sign two histories.
 */
export async function openLog(config: Config, storage: Storage, command: 'init' | 'serve'): Promise<OpenLog> {
  const { files, database } = storage;
  refuseUnfinishedMove(files);
  const { logKeyFile, adminTokenFile } = config;
  const newKeyFile = new SecretFile(`${logKeyFile.path}.new`);
  const isNew = (await readIdentity(database.control)) === undefined && !logKeyFile.exists;
  const created = isNew && (await createLog(config, storage, command, newKeyFile));

  const identity = await readIdentity(database.control);
  if (identity === undefined) throw keyWithoutLog(storage, logKeyFile.name);
  // The key takes its name only once its log is committed, so a crash in between is finished here.
  if (!logKeyFile.exists && readKeys(newKeyFile)?.signer.verifierKey === identity.verifierKey) {
    renameDurablySync(newKeyFile.path, logKeyFile.path);
  }

  const keys = readKeys(logKeyFile);
  if (keys === undefined) {
    throw new StartupError(
      'missing_key',
      `the database holds the log ${identity.origin}, but ${logKeyFile.name} is missing. ` +
        `Copy log.key from another instance or a backup, or serve it with --read-only; ${seeRunbook('a-lost-or-leaked-log-key')}`,
    );
  }
  if (keys.signer.verifierKey !== identity.verifierKey) {
    throw new StartupError(
      'wrong_key',
      `the database holds the log ${identity.verifierKey}, but ${logKeyFile.name} is the key of ` +
        `${keys.signer.verifierKey}. Check DATABASE_URL and --data`,
    );
  }
  checkOrigin(config, identity);
  if (!adminTokenFile.isProvided) makeAdminToken(adminTokenFile);
  return { identity, keys, created };
}

/** False if another instance, with another key, got there first. */
async function createLog(
  config: Config,
  storage: Storage,
  command: 'init' | 'serve',
  newKeyFile: SecretFile,
): Promise<boolean> {
  const { files, database } = storage;
  if (files.has('released.checkpoint')) throw keyWithoutLog(storage, files.path('released.checkpoint'));
  // A mount that failed must not become a new log, whose key would vanish with the container.
  if (command === 'serve' && config.logKeyFile.isProvided) {
    throw new StartupError(
      'no_log',
      `the database holds no log, and ${config.logKeyFile.name} does not exist. "holdfast init" creates both`,
    );
  }

  const keyText = generateSignerKey(config.origin ?? `holdfast.local/${randomBytes(6).toString('hex')}`);
  const keys = parseLogKeys(keyText);
  return database.control.transaction(async (transaction) => {
    if (!(await insertLog(transaction, keys))) return false;
    writeSecret(newKeyFile.path, keyText, config.logKeyFile.name);
    if (command === 'init') {
      makeAdminToken(config.adminTokenFile);
    } else {
      const token = newToken();
      const local = await insertRecorder(transaction, { name: 'local', kind: 'token' });
      await insertCredential(transaction, keys.macKey, local!, hashToken(token));
      writeClientEnv(files, config.localUrl(), token);
    }
    return true;
  });
}

function makeAdminToken(file: SecretFile): void {
  if (!file.exists) writeSecret(file.path, newToken(), file.name);
}

function writeSecret(path: string, text: string, name: string): void {
  try {
    writeDurablySync(path, `${text}\n`);
  } catch (error) {
    throw new StartupError(
      'invalid_configuration',
      `${name} cannot be created (${(error as NodeJS.ErrnoException).code}). ` +
        'Its folder must exist and be writable this once; it may be read-only afterwards',
    );
  }
}

function readKeys(file: SecretFile): LogKeys | undefined {
  try {
    return file.exists ? parseLogKeys(file.read()) : undefined;
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new StartupError('malformed_key', `${file.name} is not a log key: ${error.message}`);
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

function keyWithoutLog({ database }: Storage, file: string): StartupError {
  return new StartupError(
    'key_without_log',
    `${file} belongs to an existing log, but the ${database.embedded ? 'embedded ' : ''}database is ` +
      "empty, and one key must never sign two histories. Set DATABASE_URL to that log's database, or start a new " +
      `log with an empty data folder and no key; ${seeRunbook('the-guard-has-tripped')}`,
  );
}
