/* oxlint-disable vitest/no-standalone-expect -- tests call these methods */
import { generateKeyPairSync, sign } from 'node:crypto';
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import { startLog } from '../support/log-process.js';
import { queryOnce } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { call, Client, newSeal, until } from './load.js';
import { startProxy } from './postgres-proxy.js';
import { expectWholeLogHolds, Ledger } from './whole-log-audit.js';

export const sizeOf = (checkpoint) => Number(checkpoint.split('\n')[1]);
export const guardedSize = (log) => sizeOf(readFileSync(join(log.dataFolder, 'released.checkpoint'), 'utf8'));

/** A new log and its first instance, which end with the test. With no `databaseUrl` it runs on PGlite. */
export async function startScene(databaseUrl, env = {}) {
  return new Scene(databaseUrl, await startInstance({ env: { DATABASE_URL: databaseUrl, ...env } }));
}

/** The first instance reaches its Postgres through a proxy. Further ones are direct. */
export async function startProxiedScene() {
  const databaseUrl = await testDatabaseUrl();
  const proxy = await startProxy(databaseUrl);
  return { scene: await startScene(databaseUrl, { DATABASE_URL: proxy.url }), proxy };
}

async function startInstance(options) {
  const log = await startLog(options);
  onTestFinished(() => log.remove());
  return log;
}

class Scene {
  ledger = new Ledger();

  constructor(databaseUrl, first) {
    this.databaseUrl = databaseUrl;
    this.first = first;
    this.client = new Client(this.ledger, first.token);
    this.vkey = /^log (\S+)/m.exec(readFileSync(first.trustPath, 'utf8'))[1];
  }

  /** With a data folder of its own, which holds the log's key unless the instance is read-only. */
  addInstance({ databaseUrl = this.databaseUrl, readOnly = false } = {}) {
    const dataFolder = mkdtempSync(join(tmpdir(), 'holdfast-instance-'));
    onTestFinished(() => rmSync(dataFolder, { recursive: true, force: true }));
    if (!readOnly) copyFileSync(join(this.first.dataFolder, 'log.key'), join(dataFolder, 'log.key'));
    return startInstance({
      dataFolder,
      env: { DATABASE_URL: databaseUrl },
      flags: readOnly ? ['--read-only'] : [],
    });
  }

  admin(path, options) {
    return call(`${this.first.url}/admin/recorders${path}`, { token: this.first.adminToken, ...options });
  }

  async addRecorder(name, members = {}) {
    const { status, body } = await this.admin('', { body: { name, ...members } });
    expect(status).toBe(201);
    return new Client(this.ledger, body.token);
  }

  /** Its client has `sign`, which makes a submission of a seal. */
  async addKeyRecorder(name) {
    const pair = generateKeyPairSync('ed25519');
    const publicKey = pair.publicKey.export({ format: 'der', type: 'spki' }).subarray(-32);
    const client = await this.addRecorder(name, { publicKey: publicKey.toString('base64') });
    const origin = this.vkey.split('+')[0];
    client.sign = ({ run, root }) => {
      const statement = `holdfast/statement/v1\nlog ${origin}\nrecorder ${name}\nrun ${run}\nroot ${root}\n`;
      const signature = Buffer.concat([publicKey, sign(null, Buffer.from(statement), pair.privateKey)]);
      return { run, root, recorder: name, signature: signature.toString('base64') };
    };
    return client;
  }

  sql(text, values) {
    return queryOnce(this.databaseUrl, text, values);
  }

  /** As one who owns the database would: in one transaction, past the triggers. */
  tamper(statements) {
    return this.sql(`SET session_replication_role = replica; ${statements}`);
  }

  /** Holds the lock that this statement takes, until the function returned is called. */
  async hold(statement) {
    const connection = new pg.Client(this.databaseUrl).on('error', () => {});
    onTestFinished(() => connection.end());
    await connection.connect();
    await connection.query(`BEGIN; ${statement}`);
    return () => connection.query('ROLLBACK');
  }

  async isWaitingFor(...events) {
    const waiting = await this.sql(
      'SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = ANY($1)',
      [events],
    );
    return waiting.length > 0;
  }

  /** Each of these instances takes writes and is ready, and the whole log holds. Returns its entries. */
  async expectSound(logs = [this.first]) {
    for (const log of logs) {
      expect((await this.client.anchor(log, newSeal())).body).toHaveProperty('index');
      await until(async () => (await call(`${log.url}/readyz`)).status === 200);
    }
    for (const log of logs) await this.client.readCheckpoint(log);
    return expectWholeLogHolds(logs.at(-1).url, this.vkey, this.ledger);
  }

  /** It takes no write, is not ready, and has released nothing past `checkpoint`. */
  async expectHalted(log, checkpoint, cause) {
    const { status, body } = await this.client.anchor(log, newSeal());
    expect({ status, code: body.code }).toEqual({ status: 503, code: 'log_halted' });
    expect(body.detail).toMatch(cause);
    expect((await call(`${log.url}/readyz`)).status).toBe(503);
    expect(await this.client.readCheckpoint(log)).toBe(checkpoint);
    expect(guardedSize(log)).toBe(sizeOf(checkpoint));
  }
}

export async function expectRefusesToStart(starting, cause) {
  await expect(starting).rejects.toMatchObject({ status: 1, stderr: expect.stringMatching(cause) });
}
