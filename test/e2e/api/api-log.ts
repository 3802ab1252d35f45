import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEntry, signStatement, verifyReceipt } from '#anchor';
import { ed25519Signer, fromBase64, parseTrustFile, toBase64, verifyCheckpoint } from '#tlog';
import request from 'supertest';
import { afterAll, beforeAll, expect } from 'vitest';
import { temporaryFolder } from '../../support/cli.ts';
import { programFolder } from '../../support/log-process.js';
import { testDatabaseUrl } from '../../support/test-database.ts';

const { startServer } = await import(join(programFolder(), 'dist/server.js'));

export const newRoot = () => randomBytes(32).toString('hex');
export const newName = () => `n${randomBytes(6).toString('hex')}`;

export function newKey() {
  const signer = ed25519Signer(randomBytes(32));
  return { signer, publicKey: toBase64(signer.publicKey) };
}

/** The packed server in this process, on PGlite or, in the `postgres` project, on a database of its own. */
export class ApiLog {
  data = join(temporaryFolder(), "the log's data");
  server;

  async start(options = {}) {
    this.env ??= { DATABASE_URL: await testDatabaseUrl() };
    this.server = await startServer({ data: this.data, port: '0', logLevel: 'error', ...options }, this.env);
    return this;
  }

  async close() {
    await this.server?.close();
    this.server = undefined;
  }

  file = (name) => readFileSync(join(this.data, name), 'utf8');

  get token() {
    return /HOLDFAST_TOKEN='?([\w-]+)/.exec(this.file('client.env'))[1];
  }

  get http() {
    return request(this.server.url);
  }

  get = (path) => this.http.get(path);
  post = (path, token = this.token) => this.http.post(path).auth(token, { type: 'bearer' });
  submit = (body, token) => this.post('/roots', token).send(body);
  batch = (roots, token) => this.post('/roots/batch', token).send({ roots });
  admin = (method, path = '') =>
    this.http[method](`/admin/recorders${path}`).auth(this.file('admin.token').trim(), { type: 'bearer' });

  /** Submits a claim that must be new, and returns its anchor. */
  async append(claim, token) {
    return (await this.submit({ root: newRoot(), ...claim }, token).expect(201)).body;
  }

  async addRecorder(options = {}) {
    return (
      await this.admin('post')
        .send({ name: newName(), ...options })
        .expect(201)
    ).body;
  }

  sign = (claim, key) => ({ ...claim, signature: signStatement(this.server.origin, claim, key.signer) });

  get trust() {
    this.parsedTrust ??= parseTrustFile(this.file('trust.txt'));
    return this.parsedTrust;
  }

  async checkpoint() {
    return verifyCheckpoint((await this.get('/checkpoint/latest').expect(200)).text, this.trust);
  }

  size = async () => (await this.checkpoint()).size;
  expectProved = (anchor, checkpoint) => expectProved(this.trust, anchor, checkpoint);
}

/** Verifies an anchor against the trust file, and that its JSON says what its entry says. */
function expectProved(trust, anchor, checkpoint = anchor.checkpoint) {
  const receipt = { index: anchor.index, entry: parseEntry(anchor.entry), checkpoint };
  const proved = verifyReceipt({ ...receipt, inclusion: anchor.inclusion.map(fromBase64) }, trust);
  const said = ({ recorder, run, events, root, manifest }) => ({ recorder, run, events, root, manifest });
  expect(said(anchor)).toEqual(said(proved.entry));
  expect(anchor.time).toBe(new Date(proved.entry.time).toISOString());
  return proved;
}

/** One log for a whole test file, since a start on PGlite takes seconds. */
export function useLog(options) {
  const log = new ApiLog();
  beforeAll(() => log.start(options));
  afterAll(() => log.close());
  return log;
}

/** An RFC 9457 problem that no cache may keep. */
export function expectProblem(response, status, code, members = {}) {
  const text = expect.stringMatching(/\S/);
  expect(response.body).toMatchObject({ type: text, title: text, detail: text, status, code, ...members });
  expect(response.status).toBe(status);
  expect(response.type).toBe('application/problem+json');
  expect(response.headers['cache-control']).toBe('no-store');
  expect(response.headers).not.toHaveProperty('content-encoding');
  expect(response.headers).not.toHaveProperty('etag');
}
