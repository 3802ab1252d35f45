import { existsSync, mkdirSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { JOURNAL_FILE, MANIFEST_FILE } from '#bundle';
import {
  closeApp,
  explainSystemError,
  localUrl,
  lockDataFolder,
  logProcessWarnings,
  StartupError,
  type Environment,
  type FolderLock,
} from '#service';
import { createApp } from '../http/create-app.js';
import { Metrics } from '../ops/metrics.js';
import { Sealer, type Unfinished } from '../recording/sealer.js';
import type { Settings } from '../recording/settings.js';
import { AppModule } from './app.module.js';
import { readAddress, readSettings, type CollectorFlags, type Credentials } from './read-settings.js';

export interface RunningCollector {
  readonly url: string;
  readonly out: string;
  /** Answers what was accepted, then lets go of the folder. */
  close(): Promise<Unfinished>;
}

export async function startCollector(
  flags: CollectorFlags,
  credentials: Credentials,
  env: Environment = process.env,
): Promise<RunningCollector> {
  logProcessWarnings();
  const address = readAddress(flags, credentials, env);
  const settings = await readSettings(flags, credentials);
  let lock: FolderLock | undefined;
  try {
    prepareOut(settings.out);
    lock = await lockDataFolder(settings.stateFolder);
    return await serve(settings, address, credentials.token, lock);
  } catch (error) {
    await lock?.release();
    throw explainSystemError(error, '--out');
  }
}

function prepareOut(out: string): void {
  if ([MANIFEST_FILE, JOURNAL_FILE].some((name) => existsSync(join(out, name))))
    throw new StartupError('invalid_configuration', `${out} holds one run; give --out a folder for all runs`);
  // Ahead of the lock, which would make it as private as the state folder.
  mkdirSync(out, { recursive: true });
}

async function serve(
  settings: Settings,
  address: { host: string; port: number },
  token: string | undefined,
  lock: FolderLock,
): Promise<RunningCollector> {
  // V8 would let the heap grow to four times what is live, and open traces keep much alive.
  setFlagsFromString('--heap-growing-percent=80');
  const metrics = new Metrics();
  const app = await createApp(AppModule.for(settings, metrics), token, metrics);
  const sealer = app.get(Sealer);
  const close = async (): Promise<Unfinished> => {
    settings.approver?.stop();
    await closeApp(app);
    const unfinished = await sealer.close();
    await lock.release();
    return unfinished;
  };
  await app.listen(address).catch(async (error: unknown) => {
    // A start that failed is no exit: the runs of the last one stay open.
    settings.sealsOnExit = false;
    await close();
    throw error;
  });
  let closed: Promise<Unfinished> | undefined;
  return {
    url: localUrl(address.host, (app.getHttpServer().address() as AddressInfo).port),
    out: settings.out,
    close: () => (closed ??= close()),
  };
}
