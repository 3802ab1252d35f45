// Has a release store one of everything, and notes in a held.json what that release says it holds.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { postgresProgram, queryOnce } from '../../support/postgres.js';
import { withUnreachableLog } from '../unreachable-log.js';

export const RUNTIME_ROLE = 'holdfast_frozen_serve';

export const rootOf = (text) => createHash('sha256').update(text).digest('hex');
export const asRole = (url, username) => Object.assign(new URL(url), { username }).href;

/** Fills `cwd` with the folders `embedded` and `postgres`: a log each, with its witness and its clients' files. */
export async function makeStored(build, { cwd, databaseUrl }) {
  await new Site(build, join(cwd, 'embedded')).make({ keyType: 'ed25519', withRuns: true });

  const site = new Site(build, join(cwd, 'postgres'));
  await queryOnce(databaseUrl, `CREATE ROLE ${RUNTIME_ROLE} LOGIN`);
  await site.make({ keyType: 'ml-dsa-44', databaseUrl });
  const flags = ['--format=custom', '--compress=0', '--file', site.path('holdfast.dump')];
  execFileSync(postgresProgram('pg_dump'), [...flags, databaseUrl]);
}

class Site {
  held = {};

  constructor(build, cwd) {
    Object.assign(this, { build, cwd });
    mkdirSync(cwd);
  }

  async make({ keyType, databaseUrl, withRuns }) {
    const { build, cwd } = this;
    const first = ['serve', '--data', 'log', '--origin', `log.example/${keyType}`];
    await (await build.start(first, { cwd, env: { DATABASE_URL: databaseUrl } })).stop();
    if (databaseUrl)
      await this.holdfast(`migrate --runtime-role ${RUNTIME_ROLE}`, { DATABASE_URL: databaseUrl });

    const flags = `--data witness --logs log/trust.txt --name witness.example/w --key-type ${keyType}`;
    const witness = await build.start(['witness', ...flags.split(' ')], { cwd });
    writeFileSync(this.path('witnesses.txt'), `witness w ${witness.vkey} ${witness.url}\nquorum w\n`);
    const env = { DATABASE_URL: databaseUrl && asRole(databaseUrl, RUNTIME_ROLE) };
    const log = await build.start(['serve', '--data', 'log', '--witnesses', 'witnesses.txt'], { cwd, env });
    this.url = log.url;
    await this.holdfast(`trust ${log.url}`);

    await this.addRecorders();
    await this.addEntries();
    if (withRuns) await this.addRuns();
    await this.noteLog();
    if (withRuns) await this.addMonitors();
    await log.stop();
    const cosigned = await (await fetch(`${witness.url}/${rootOf(log.origin)}/checkpoint`)).text();
    await witness.stop();

    Object.assign(this.held, {
      log: { origin: log.origin, vkey: log.vkey, url: log.url },
      witness: { vkey: witness.vkey, url: witness.url, cosigned },
    });
    writeFileSync(this.path('held.json'), JSON.stringify(this.held, null, 1).replaceAll(cwd, '/srv'));
    // The one edit to what the release wrote: this file names its own folder.
    writeFileSync(this.path('log/client.env'), this.read('log/client.env').replaceAll(cwd, '/srv'));
  }

  /** `ci` has tokens and `signer` keys, one of each revoked. */
  async addRecorders() {
    const admin = (line) => this.holdfast(`recorder ${line} --data log`);
    const revoked = await admin('add ci --rate 5000');
    const { token } = await admin('add-credential ci');
    await admin(`revoke ci ${revoked.credential}`);

    const newKey = async (file) => (await this.holdfast(`keygen signer --out ${file}`)).publicKey;
    const { credential } = await admin(`add signer --public-key ${await newKey('revoked.key')}`);
    await admin(`add-credential signer --public-key ${await newKey('signer.key')}`);
    await admin(`revoke signer ${credential}`);

    const { recorders } = await admin('list');
    Object.assign(this.held, { recorders, token, revokedToken: revoked.token });
  }

  /** Every shape of entry, past one full tile, under several cosigned checkpoints. */
  async addEntries() {
    const { LogClient } = await import(this.build.moduleUrl('client'));
    const trust = this.read('trust.txt');
    for (const credential of [{ token: this.held.token }, { key: this.read('signer.key') }]) {
      const client = new LogClient({ trust, ...credential });
      const [root, manifest] = [rootOf('root'), rootOf('manifest')];
      await client.anchor({ root });
      await client.anchor({ root, manifest });
      for (const run of ['sealed', 'open'])
        for (const events of [0, 2]) await client.anchor({ root: rootOf(`${events}`), run, events });
      await client.anchor({ root, manifest, run: 'sealed' });
    }
    const seals = Array.from({ length: 250 }, (_, i) => ({ root: rootOf(`${i}`), run: `batch/${i}` }));
    const results = await new LogClient({ trust, token: this.held.token }).anchorMany(seals);
    if (!results.every(({ ok }) => ok)) throw new Error('The batch was not anchored.');
  }

  /** A run that was sealed, one sealed with a key, one that was killed, and one whose log was unreachable. */
  async addRuns() {
    const { build, cwd, held } = this;
    const agent = (mode, name, env, more) => {
      const options = { out: `runs/${name}`, name: `agent/${name}`, ...more };
      return build.agent(mode, options, {
        cwd,
        env: { HOLDFAST_TRUST: 'trust.txt', ...env },
      });
    };
    const withToken = { HOLDFAST_TOKEN: held.token };
    await agent('die', 'killed', withToken, { marks: 'require' });
    const unanchored = await withUnreachableLog((url) =>
      agent(
        'record',
        'unanchored',
        {},
        { log: { url, trust: this.read('trust.txt'), token: held.token, timeoutMs: 0 } },
      ),
    );
    await agent('record', 'signed', { HOLDFAST_KEY: 'signer.key' }, { marks: 'require' });
    const sealed = await agent('record', 'sealed', withToken, { marks: 'require' });

    cpSync(this.path('runs/killed/journal.jsonl'), this.path('copy/journal.jsonl'));
    const recovered = await this.holdfast('recover copy --trust trust.txt');
    rmSync(this.path('copy'), { recursive: true });

    const verdicts = {};
    for (const name of ['sealed', 'signed'])
      verdicts[name] = await this.holdfast(`verify runs/${name} --trust trust.txt`);
    Object.assign(held, { sealed, unanchored, recovered, verdicts });
  }

  /** The last entry is a seal, so the witness has cosigned them all. */
  async noteLog() {
    const get = async (path) => (await fetch(this.url + path)).json();
    const { entries } = await get('/entries?limit=1000');
    this.held.anchors = [];
    for (const { index } of entries) this.held.anchors.push(await get(`/entries/${index}`));
  }

  /** `mirror` has found nothing wrong. `accuser` was served a false entry, and has that on record. */
  async addMonitors() {
    await this.holdfast('monitor --once --state mirror --trust trust.txt');

    cpSync(this.path('mirror'), this.path('false-mirror'), { recursive: true });
    const [name] = readdirSync(this.path('false-mirror/tile/entries/001.p'));
    const bundle = this.path(`false-mirror/tile/entries/001.p/${name}`);
    writeFileSync(bundle, readFileSync(bundle, 'latin1').replace('batch/249', 'batch/999'), 'latin1');
    const args = 'monitor --once --state accuser --log false-mirror --trust trust.txt --json'.split(' ');
    this.held.findings = JSON.parse((await this.build.run(args, { cwd: this.cwd })).stdout).findings;
    if (!this.held.findings?.length) throw new Error('The monitor did not find the false entry.');
    rmSync(this.path('false-mirror'), { recursive: true });
  }

  holdfast(line, env) {
    return this.build.json(line.split(' '), { cwd: this.cwd, env });
  }

  path(name) {
    return join(this.cwd, name);
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }
}
