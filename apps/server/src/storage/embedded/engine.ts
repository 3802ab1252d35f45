import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type pg from 'pg';
import { reasonOf, seeRunbook, StartupError } from '#service';
import { Connections, type Engine, type Priority } from '../connections.js';
import { Backend } from './backend.js';
import { createCluster } from './cluster.js';
import { maintain } from './maintenance.js';
import { Multiplexer } from './multiplexer.js';

/** Opens PGlite in `folder`, which no other process may be using, and creates it on a first start. */
export async function openEmbedded(folder: string, readOnly: boolean): Promise<Engine> {
  const multiplexer = new Multiplexer(await startBackend(folder, readOnly), () => Backend.start(folder));
  const clientConfig = (priority: Priority): pg.ClientConfig => ({
    stream: () => multiplexer.connect(priority),
    // Stated, so that PGSSLMODE and PGOPTIONS, which are meant for a server, do not apply.
    ssl: false,
    sslnegotiation: 'postgres',
    options: ' ',
    user: 'postgres',
  });
  const limits = { size: 1, maxWaiting: Infinity, silenceMs: 0 };
  const maintenance = new Connections(clientConfig('urgent'), '', limits);
  return {
    embedded: true,
    clientConfig,
    checkAnswering: () => {},
    maintain: () => maintain(maintenance),
    async close() {
      await maintenance.close();
      await multiplexer.close();
    },
  };
}

async function startBackend(folder: string, readOnly: boolean): Promise<Backend> {
  const exists = existsSync(join(folder, 'PG_VERSION'));
  // Left to itself, PGlite would write a new database over what remains of the old.
  if (!exists && existsSync(folder) && readdirSync(folder).length > 0) {
    throw new StartupError(
      'database_unusable',
      `${folder} holds files, but no whole database. Choose another data folder, or restore it; ${seeRunbook('backup-and-restore')}`,
    );
  }
  if (readOnly && !exists) {
    throw new StartupError(
      'schema_absent',
      `there is no database at ${folder}. Check the data folder, or set DATABASE_URL.`,
    );
  }
  try {
    if (!exists) createCluster(folder);
    return await Backend.start(folder);
  } catch (error) {
    throw new StartupError(
      'database_unusable',
      `the embedded database at ${folder} did not start: ${reasonOf(error)}. Check the disk's free space and the folder's permissions.`,
      3,
    );
  }
}
