import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { LogClient } from '#client';
import { parseNote, parseTrustFile, verifyCheckpoint } from '#tlog';
import { holdfast, temporaryFolder } from '../support/cli.js';
import { startMockWitness } from '../support/mock-witness.js';
import { queryOnce } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { expectEventually, readiness, startSecond, startWatched, submit } from '../support/watched-log.js';
import { witnessFlags } from '../support/witness-file.js';
import { startWitness } from '../support/witness-process.js';

const YEAR = 365 * 86400;
const BUNDLE = join(import.meta.dirname, '../../examples/refund-run');

const flagsFor = (witnesses, threshold) =>
  witnessFlags(join(temporaryFolder(), 'witnesses.txt'), witnesses, threshold);
const text = async (log, path) => (await fetch(log.url + path)).text();
const noteOf = async (log, index, wait = 0) =>
  JSON.parse(await text(log, `/entries/${index}?wait=${wait}`)).checkpoint;
const sizeOf = (note) => Number(note.split('\n')[1]);
const cosigners = (note) =>
  parseNote(note)
    .signatures.slice(1)
    .map(({ name }) => name.split('.')[0])
    .sort();
const mocks = (...names) => Promise.all(names.map(startMockWitness));

let roots = 0;
/** Anchors a new root, and waits for the quorum that the log names. */
async function anchor(log, token = log.token) {
  const client = new LogClient({ trust: await text(log, '/trust'), token });
  return client.anchor({ root: String(++roots).padStart(64, '0') });
}

it('gets receipts cosigned by real witnesses of both key types, and a later call finishes what timed out', async () => {
  const url = await testDatabaseUrl();
  const log = await startWatched(url);
  const [classic, quantum] = await Promise.all(
    ['ed25519', 'ml-dsa-44'].map((keyType) => startWitness({ logs: log.trustPath, name: keyType, keyType })),
  );
  onTestFinished(() => Promise.all([classic.remove(), quantum.remove()]));
  await quantum.stop();
  const before = readFileSync(log.trustPath, 'utf8');
  await log.restart({ flags: flagsFor({ classic, quantum }) });
  await expectEventually(() => log.stderr).toMatch(/trust\.txt does not ask for .*classic, quantum.*curl -o/);
  expect(readFileSync(log.trustPath, 'utf8')).toBe(before);
  writeFileSync(log.trustPath, await text(log, '/trust'));
  expect(JSON.parse(await text(log, '/checkpoint'))).toMatchObject({ status: 503, code: 'not_witnessed' });

  const receipt = join(temporaryFolder(), 'run.tlog-proof');
  const run = (command, ...flags) =>
    holdfast([command, BUNDLE, '--receipt', receipt, '--json', ...flags], { env: log.env });
  const early = await run('anchor', '--timeout', '0.3');
  expect([early.status, early.json.code]).toEqual([3, 'not_witnessed']);
  expect(cosigners(await noteOf(log, 0))).toEqual([]);
  await quantum.start();
  expect((await run('anchor')).status).toBe(0);
  expect(cosigners(await text(log, '/checkpoint'))).toEqual(['ed25519', 'ml-dsa-44']);

  const { witnessedAt } = verifyCheckpoint(await noteOf(log, 0), parseTrustFile(await text(log, '/trust')));
  const at = (seconds) => new Date((witnessedAt + seconds) * 1000).toISOString();
  const verdict = await run('verify', '--offline', '--before', at(1));
  expect([verdict.status, Date.parse(verdict.json.witnessedTime)]).toEqual([0, witnessedAt * 1000]);
  expect((await run('verify', '--offline', '--before', at(0.999))).status).toBe(1);
});

it('reaches two of three whatever the third does, and keeps only what verifies', async () => {
  const url = await testDatabaseUrl();
  const [a, b, c] = await mocks('a', 'b', 'c');
  const log = await startWatched(url, { flags: flagsFor({ a, b, c }, 2) });
  expect(readFileSync(log.trustPath, 'utf8')).toBe(await text(log, '/trust'));
  await anchor(log);
  await expectEventually(async () => cosigners(await noteOf(log, 0))).toEqual(['a', 'b', 'c']);

  // A clock that is a year ahead, among the first two to answer.
  c.clockOffset = YEAR;
  b.intercept = (honest) => sleep(100).then(honest);
  const { checkpoint } = await anchor(log);
  expect(Math.abs(checkpoint.witnessedAt - Date.now() / 1000)).toBeLessThan(20);
  c.clockOffset = 0;
  b.intercept = undefined;

  // A witness that has lost its state, and so has missed every update.
  await expectEventually(() => c.size).toBe(2);
  Object.assign(c, { size: 0, oldSizes: [] });
  await anchor(log);
  await expectEventually(async () => cosigners(await noteOf(log, 2))).toEqual(['a', 'b', 'c']);
  expect(c.oldSizes).toEqual([2, 0]);

  // Bogus lines around a good one, and one witness's line repeated by another.
  const bogus = (line) => `${line.slice(0, -20)}${'A'.repeat(17)}==\n`;
  a.intercept = (honest) => {
    const { body, ...reply } = honest();
    return { ...reply, body: `junk\n— stranger.example AAAAAAAAAAAA\n${bogus(body)}${body}${body}` };
  };
  c.intercept = () => sleep(20).then(() => ({ status: 200, body: `${a.note.split('\n').at(-2)}\n` }));
  b.intercept = (honest) => sleep(100).then(honest);
  await anchor(log);
  const [{ note }] = await queryOnce(url, 'SELECT note FROM witnessed_checkpoints WHERE size = 4');
  expect(cosigners(note)).toEqual(['a', 'b']);

  // A size that no checkpoint bears out, beside a forged one; then silence.
  c.shown = note.replace('\n4\n', '\n999\n');
  c.paths = [];
  c.intercept = () => ({ status: 409, body: '999\n' });
  await expectEventually(() => c.paths.filter((path) => path !== '/add-checkpoint')).not.toEqual([]);
  c.intercept = () => undefined;
  expect(cosigners((await anchor(log)).checkpoint.note)).toEqual(['a', 'b']);
  expect(await readiness(log)).toBe('ready');

  // Appends go on with no witness at all, and /checkpoint stays with the quorum.
  a.intercept = b.intercept = () => undefined;
  expect(await submit(log, 3)).toBe(201);
  const sizes = [
    await text(log, '/checkpoint'),
    await text(log, '/checkpoint/latest'),
    await noteOf(log, 0),
    await noteOf(log, 5, 30),
  ];
  expect(sizes.map(sizeOf)).toEqual([5, 8, 1, 8]);
  expect(
    sizeOf(JSON.parse(await text(log, `/proof/${String(roots - 1).padStart(64, '0')}`)).checkpoint),
  ).toBe(4);
  expect(await log.stop()).toEqual({ status: 0, signal: null });
});

it('refreshes an idle log, believes no stored note, and follows a change of witnesses', async () => {
  const url = await testDatabaseUrl();
  const [a, b] = await mocks('a', 'b');
  const log = await startWatched(url, { flags: flagsFor({ a }) });
  for (let count = 0; count < 12; count++) await anchor(log);
  const first = await noteOf(log, 11);
  a.clockOffset = 3;
  await queryOnce(url, `UPDATE witnessed_checkpoints SET cosigned_at = now() - interval '1 hour'`);
  await expectEventually(() => text(log, '/checkpoint')).not.toBe(first);
  expect(await text(log, '/checkpoint')).toBe(a.note);
  expect(await noteOf(log, 11)).toBe(first);

  const genuine = await noteOf(log, 3);
  const forge = (size, note) =>
    queryOnce(url, 'UPDATE witnessed_checkpoints SET note = $2 WHERE size = $1', [size, note]);
  await forge(1, 'junk');
  await forge(2, first);
  await forge(3, (await noteOf(log, 2)).replace(/— a\.example .*\n/, `${first.split('\n').at(-2)}\n`));
  await forge(4, `${genuine}— stranger.example AAAAAAAAAAAA\n`);
  await queryOnce(url, `INSERT INTO witnessed_checkpoints VALUES (9223372036854775807, '', 'junk')`);
  expect(await noteOf(log, 0)).toBe(genuine);

  await log.restart({ flags: flagsFor({ b }) });
  await noteOf(log, 11, 5000);
  await anchor(log);
  const moved = await noteOf(log, 0);
  expect([sizeOf(moved), cosigners(moved)]).toEqual([12, ['b']]);

  await log.restart({ flags: ['--read-only', ...flagsFor({ a })] });
  expect([await noteOf(log, 0), await noteOf(log, 11)]).toEqual([genuine, first]);
  await log.restart({ flags: ['--read-only'] });
  expect(cosigners(await noteOf(log, 5))).toEqual(['a']);
  expect(cosigners(await text(log, '/checkpoint'))).toEqual(['b']);
});

it('shares the work between two instances, and goes on when one is killed in a round', async () => {
  const url = await testDatabaseUrl();
  const [a, b] = await mocks('a', 'b');
  const flags = flagsFor({ a, b });
  const first = await startWatched(url, { flags });
  const second = await startSecond(first, url, { flags });
  const both = () => Promise.all([first, second].map((log) => anchor(log, first.token)));
  for (let count = 0; count < 10; count++) await both();
  expect(await noteOf(second, 7)).toBe(await noteOf(first, 7));

  await second.stop();
  a.intercept = (honest) => {
    const reply = honest();
    return reply.status === 200 ? undefined : reply;
  };
  await submit(first);
  await expectEventually(() => a.size).toBe(21);
  await first.kill();
  a.intercept = undefined;
  await second.start();
  expect((await anchor(second, first.token)).index).toBe(21);
  expect(cosigners(await noteOf(second, 20))).toEqual(['a', 'b']);
  expect(await readiness(second)).toBe('ready');
});

it.each([
  ['is ahead of it', 0],
  ['has the same size with another hash', 2],
])('halts a restored log once a witness shows a checkpoint that %s', async (_, regrown) => {
  const url = await testDatabaseUrl();
  const [a] = await mocks('a');
  const log = await startWatched(url, { flags: flagsFor({ a }) });
  await anchor(log);
  await log.stop();
  const copy = new URL(url).pathname.slice(1) + '_copy';
  const server = Object.assign(new URL(url), { pathname: 'postgres' }).href;
  await queryOnce(server, `CREATE DATABASE ${copy} TEMPLATE ${new URL(url).pathname.slice(1)}`);
  const restoredUrl = Object.assign(new URL(url), { pathname: copy }).href;
  await log.start();
  await submit(log);
  await anchor(log);
  await log.stop();

  // The witness is away at the start, and only the first of these instances asks it.
  a.shown = 'nothing';
  a.intercept = () => ({ status: 503 });
  const [asking, other] = await Promise.all([
    startSecond(log, restoredUrl, { flags: flagsFor({ a }) }),
    startSecond(log, restoredUrl),
  ]);
  if (regrown > 0) await submit(asking, regrown, log.token);
  a.shown = a.intercept = undefined;
  for (const instance of [asking, other])
    await expectEventually(() => readiness(instance)).toMatch(
      /log_halted.*rolled back.*checkpoint of size 3/,
    );
  expect(await submit(other, 1, log.token)).toBe(503);

  const refused = { status: 1, stderr: expect.stringMatching(/^(?!.*"stack").*rolled back/s) };
  await expect(other.restart()).rejects.toMatchObject(refused);
  await asking.stop();
  await queryOnce(restoredUrl, 'DELETE FROM lost_checkpoint');
  await expect(asking.start()).rejects.toMatchObject(refused);
});
