import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { ExternalRun } from '#recorder';
import { recordApprovalRun } from '../support/approval-run.js';
import { temporaryFolder } from '../support/temporary-folder.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { today } from './build.js';
import { buildFromHistory } from './from-history.js';
import { releases } from './releases.js';
import { rootOf } from './stored/make.js';

let log, witness, adminToken;

beforeAll(async () => {
  const options = { cwd: temporaryFolder(), env: { DATABASE_URL: await testDatabaseUrl() } };
  const { trustFile, adminTokenFile } = await today.json(['init'], options);
  adminToken = readFileSync(adminTokenFile, 'utf8').trim();
  witness = await today.start(['witness', '--logs', trustFile], options);
  writeFileSync(join(options.cwd, 'witnesses.txt'), `witness w ${witness.vkey} ${witness.url}\nquorum w\n`);
  log = await today.start(['serve', '--witnesses', 'witnesses.txt'], options);
});

afterAll(async () => {
  await log?.stop();
  await witness?.stop();
});

describe.each(releases)("$commit against today's log", ({ commit }) => {
  const recorder = `ci-${commit}`;
  let release, cwd, env;

  const holdfast = (line, build = release) => build.json(line.split(' '), { cwd, env });
  const record = (build, name) =>
    build.agent(
      'record',
      { out: `runs/${name}`, name, marks: 'require' },
      {
        cwd,
        env,
      },
    );

  beforeAll(async () => {
    release = await buildFromHistory(commit, temporaryFolder());
    cwd = temporaryFolder();
    env = { HOLDFAST_URL: log.url, HOLDFAST_TRUST: 'trust.txt', HOLDFAST_ADMIN_TOKEN: adminToken };
    await holdfast(`trust ${log.url} --vkey ${log.vkey}`);
    env.HOLDFAST_TOKEN = (await holdfast(`recorder add ${recorder}`)).token;
  });

  it('its recorder marks and seals a run, which its verify and its audit accept', async () => {
    const { root, anchoring } = await record(release, 'old');
    expect(anchoring).toBe('anchored');
    const verdict = await holdfast(`verify runs/old --recorder ${recorder} --run old`);
    expect(verdict).toMatchObject({ root, witnessedTime: expect.any(String), marks: { checked: true } });
    expect(verdict.marks.count).toBeGreaterThan(1);
    expect((await holdfast(`audit runs --recorder ${recorder}`)).runs).toMatchObject([{ run: 'old', root }]);
  });

  it("its verify accepts today's bundle and receipt, and its recorder replays the bundle", async () => {
    const { root } = await record(today, 'new');
    const verdict = await holdfast(`verify runs/new --recorder ${recorder} --run new`);
    expect(verdict).toMatchObject({ root, source: 'receipt', covers: 'bundle', marks: { checked: true } });
    const options = { out: 'replayed', replay: 'runs/new' };
    expect(await release.agent('replay', options, { cwd })).toMatchObject({
      root,
      valuesAreEqual: true,
    });
  });

  it('its verify and its audit accept start steps, approvals, streams and labels', async () => {
    const out = join(cwd, 'approvals/run');
    const target = { trust: readFileSync(join(cwd, 'trust.txt'), 'utf8'), token: env.HOLDFAST_TOKEN };
    const { root } = await recordApprovalRun({ out, log: target, name: 'approvals/run', marks: 'require' });
    expect(JSON.parse(readFileSync(join(out, 'run_details.json'), 'utf8')).labels).toEqual({
      team: 'support',
    });

    const verify = `verify approvals/run --recorder ${recorder} --run approvals/run`;
    const verdict = { root, covers: 'bundle', unlisted: [], marks: { checked: true } };
    expect(await holdfast(verify, today)).toMatchObject({
      ...verdict,
      approvals: { approved: 1, denied: 1 },
    });
    expect(await holdfast(verify)).toMatchObject(verdict);
    const { runs } = await holdfast(`audit approvals --recorder ${recorder} --run-prefix approvals`);
    expect(runs).toMatchObject([{ root, status: 'genuine' }]);
  });

  it("its verify accepts an observed, abandoned run with its calls' ids", async () => {
    const target = { trust: readFileSync(join(cwd, 'trust.txt'), 'utf8'), token: env.HOLDFAST_TOKEN };
    const run = await ExternalRun.start({
      out: join(cwd, 'traced'),
      log: target,
      name: 'traced',
      observed: true,
    });
    run.note({ action: 'plan', key: 'a' });
    run.observe({ tool: 'search', arguments: 0.5, outcome: { error: { code: 7 } }, id: 'span', key: 'b' });
    const { root } = await run.seal({ abandoned: true });
    const verdict = await holdfast(`verify traced --recorder ${recorder} --run traced`);
    expect(verdict).toMatchObject({ root, covers: 'bundle', unlisted: [] });
  });

  it("today's recover reads the journal of its killed run, which fits its marks", async () => {
    await release.agent('die', { out: 'killed', name: 'killed', marks: 'require' }, { cwd, env });
    expect(await holdfast('recover killed', today)).toMatchObject({
      unfinished: [{ tool: 'stock.order' }],
      marks: { status: 'hold' },
    });
  });

  it('its commands add a key, anchor with it, and revoke it', async () => {
    const signer = `signer-${commit}`;
    const { publicKey } = await holdfast(`keygen ${signer} --out signer.key`);
    await holdfast(`recorder add ${signer} --public-key ${publicKey}`);
    const anchor = `anchor ${rootOf(signer)} --key signer.key`;
    expect(await holdfast(anchor)).toMatchObject({ created: true, recorder: signer, recorderKey: publicKey });

    await holdfast(`recorder revoke ${signer}`);
    expect((await holdfast('recorder list')).recorders.find(({ name }) => name === signer)).toMatchObject({
      credentials: [{ publicKey, revokedAt: expect.any(String) }],
    });
    await expect(holdfast(anchor)).rejects.toThrow(/exited 2.*"code":"unauthorized"/s);
  });

  it('its client anchors, is told of conflicts, and proves what it looks up', async () => {
    const { LogClient } = await import(release.moduleUrl('client'));
    const { token } = await holdfast(`recorder add client-${commit}`);
    const client = new LogClient({ trust: readFileSync(join(cwd, 'trust.txt'), 'utf8'), token });
    const seal = { root: rootOf(commit), manifest: rootOf('manifest'), run: 'one' };
    const first = await client.anchor(seal);
    const { index } = first;

    const rival = { ...seal, root: rootOf('rival') };
    await expect(client.anchor(rival)).rejects.toMatchObject({ code: 'conflict', proved: { index } });
    expect(await client.anchorMany([seal, rival, { ...seal, run: 'two' }])).toMatchObject([
      { ok: true, created: false, index },
      { ok: false, error: { code: 'conflict', proved: { index } } },
      { ok: true, created: true, index: index + 1 },
    ]);

    expect((await client.findSeal(seal)).entry).toEqual(first.entry);
    expect(await client.findSeal({ root: rival.root })).toBeUndefined();
    const listed = [];
    for await (const anchor of client.entries({ root: seal.root })) listed.push(anchor.index);
    expect(listed).toEqual([index, index + 1]);
    expect((await client.checkpoint({ since: first.checkpoint })).size).toBe(index + 2);
  });

  it('its monitor checks every entry, and compares the log with the witness', async () => {
    const { index } = await holdfast(`anchor ${rootOf(recorder)} --run watched`);
    const report = await holdfast(`monitor --once --state mirror --watch ${recorder}`);
    expect(report).toMatchObject({
      size: index + 1,
      checked: index + 1,
      findings: [],
      doubts: [],
      notes: [],
    });
    expect(report.alerts.at(-1)).toMatchObject({ code: 'new_entry', index, run: 'watched' });
  });
});
