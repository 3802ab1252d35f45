import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { logger } from '#service';
import {
  cosign,
  formatCheckpoint,
  formatNote,
  formatSignatureLine,
  generateSignerKey,
  KeyType,
  parseNote,
  parseSignerKey,
  parseTrustFile,
  signCheckpoint,
  signNote,
  verifyCheckpoint,
} from '#tlog';
import { MemoryLog, witnessKey } from '../../../../test/support/memory-log.ts';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import { typedError } from '../../../../test/support/typed-error.ts';
import { forkOf, grow, lastCosigned, offer, post } from '../../../../test/support/witness-requests.ts';
import { originHash } from '../data-folder/checkpoint-store.js';
import { MAX_EVIDENCE_FILES } from '../data-folder/evidence-store.js';
import { startWitness } from '../index.js';

logger.level = 'silent';
afterEach(() => vi.useRealTimers());

const log = grow(undefined, 60);
const other = grow(new MemoryLog({ origin: 'other.example' }));
const signatureLine = (note) => formatSignatureLine(parseNote(note).signatures[0]);
const statePath = ({ dataFolder }, name = originHash(log.origin)) => join(dataFolder, 'checkpoints', name);

async function start({ keys = [log.key, other.key], ...flags } = {}) {
  const logs = keys.map((key) => ({ origin: key.name, key }));
  const witness = await startWitness(logs, { data: temporaryFolder(), port: '0', ...flags }, {});
  onTestFinished(() => witness.close());
  return witness;
}

async function startAt(size, flags) {
  const witness = await start(flags);
  expect((await offer(witness, log, 0, size)).status).toBe(200);
  return witness;
}

const open = (note, witness) =>
  verifyCheckpoint(note, parseTrustFile(`log ${log.vkey}\nwitness w ${witness.vkey}\nquorum w\n`));

function evidence({ dataFolder }, kind) {
  const folder = join(dataFolder, kind, originHash(log.origin));
  mkdirSync(folder, { recursive: true });
  return readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')));
}

describe.each(['ed25519', 'ML-DSA-44'])('a witness with an %s key', (keyType) => {
  it('follows a log through sizes 0, 0 and 1 and onwards, and shows what it cosigned', async () => {
    const witness = await start({ keyType });
    expect(await lastCosigned(witness, log)).toBeUndefined();
    let from = 0;
    for (const size of [0, 0, 1, 1, 7, 8, 33]) {
      const note = log.checkpoint({ size }) + (await offer(witness, log, from, size)).text;
      expect(Math.abs(open(note, witness).witnessedAt - Date.now() / 1000)).toBeLessThan(30);
      expect(await lastCosigned(witness, log)).toBe(note);
      from = size;
    }
    expect(await lastCosigned(witness, other)).toBeUndefined();
  });

  it('keeps extension lines, also over a restart', async () => {
    const witness = await start({ keyType });
    const text = formatCheckpoint({ origin: log.origin, ...log.head(3), extensions: ['shard 2', 'é'] });
    const checkpoint = signNote(text, log.key);
    const note = checkpoint + (await offer(witness, log, 0, 3, { checkpoint })).text;
    expect(open(note, witness).extensions).toEqual(['shard 2', 'é']);
    await witness.close();
    expect(await lastCosigned(await start({ data: witness.dataFolder }), log)).toBe(note);
  });
});

describe('a request', () => {
  it('is refused with the status that tlog-witness gives, and changes nothing', async () => {
    const witness = await startAt(5);
    const before = await lastCosigned(witness, log);
    const forged = log.checkpoint({ size: 8 }).replace('\n8\n', '\n9\n');
    const impossible = signCheckpoint({ size: 0, hash: log.head(1).hash }, other.key);
    const cases = [
      ['no body', 400, post(witness)],
      ['no checkpoint', 400, post(witness, 'old 5\n\nhello\n')],
      ['not UTF-8', 400, post(witness, Buffer.of(0xff))],
      ['old size too large', 400, offer(witness, log, 5, 4)],
      ['unknown key', 403, offer(witness, grow(), 5, 9)],
      ['bad signature', 403, offer(witness, log, 5, 9, { checkpoint: forged })],
      [
        'good and bad signature',
        403,
        offer(witness, log, 5, 9, { checkpoint: log.checkpoint({ size: 9 }) + signatureLine(forged) }),
      ],
      ['unknown origin', 404, offer(witness, grow(new MemoryLog({ origin: 'stranger' })), 0, 1)],
      ['old size ahead', 409, offer(witness, log, 6, 9)],
      ['too long', 413, post(witness, 'a'.repeat(512 * 1024 + 1))],
      ['no proof', 422, offer(witness, log, 5, 9, { consistency: [] })],
      ['proof of no growth', 422, offer(witness, log, 5, 5, { consistency: log.consistency(1, 2) })],
      ['proof from 0', 422, offer(witness, other, 0, 2, { consistency: other.consistency(1, 2) })],
      ['another hash', 422, offer(witness, forkOf(log, 2), 5, 5)],
      ['empty tree with a hash', 422, offer(witness, other, 0, 0, { checkpoint: impossible })],
    ];
    for (const [name, status, reply] of cases) expect((await reply).status, name).toBe(status);
    expect(await offer(witness, log, 0, 9)).toEqual({ status: 409, type: 'text/x.tlog.size', text: '5\n' });
    expect(await lastCosigned(witness, log)).toBe(before);
    expect(await lastCosigned(witness, other)).toBeUndefined();
  });

  it('may name any content type', async () => {
    const witness = await start();
    for (const type of ['application/json', 'application/x-www-form-urlencoded', 'text/plain']) {
      const reply = await post(witness, `old 0\n\n${log.checkpoint({ size: 0 })}`, { 'content-type': type });
      expect(reply.status).toBe(200);
    }
  });

  it('leaves only verified signature lines behind, so that bogus ones cannot jam the witness', async () => {
    const witness = await start();
    const checkpoint = log.checkpoint({ size: 5 });
    const [name, id] = witness.vkey.split('+');
    const bogus = [{ name, id }, ...Array.from({ length: 97 }, (_, i) => witnessKey(`w${i}`))].map((key) =>
      formatSignatureLine({ ...key, signature: new Uint8Array(2428) }),
    );
    const { text } = await offer(witness, log, 0, 5, {
      checkpoint: checkpoint + signatureLine(checkpoint) + bogus.join(''),
    });
    expect(readFileSync(statePath(witness), 'utf8')).toBe(checkpoint + text);
    await witness.close();
    expect((await offer(await start({ data: witness.dataFolder }), log, 5, 6)).status).toBe(200);
  });

  it("may be signed by any of the log's keys, which share one history", async () => {
    const key = parseSignerKey(generateSignerKey(log.origin, KeyType.mlDsa44Cosignature));
    const witness = await startAt(5, { keys: [log.key, key] });
    const head = { origin: log.origin, ...log.head(9) };
    const checkpoint = formatNote({ text: formatCheckpoint(head), signatures: [cosign(head, key, 1)] });
    expect((await offer(witness, log, 0, 9, { checkpoint })).status).toBe(409);
    expect((await offer(witness, log, 5, 9, { checkpoint })).status).toBe(200);
    await witness.close();
    expect((await start({ data: witness.dataFolder })).logs[0].size).toBe(9);
  });

  it('gets a fresh time for an unchanged checkpoint', async () => {
    const witness = await startAt(5);
    vi.useFakeTimers({ toFake: ['Date'], now: 2_000_000_000_000 });
    const { text } = await offer(witness, log, 5, 5);
    expect(open(log.checkpoint({ size: 5 }) + text, witness).witnessedAt).toBe(2_000_000_000);
  });

  it('wins alone when many race from one old size', async () => {
    const witness = await startAt(5);
    const rivals = Array.from({ length: 30 }, (_, i) => ({
      branch: forkOf(log, 5, `branch ${i}`),
      size: 6 + i,
    }));
    const replies = await Promise.all(rivals.map(({ branch, size }) => offer(witness, branch, 5, size)));
    const won = replies.findIndex(({ status }) => status === 200);
    const { branch, size } = rivals[won];
    expect(replies.toSpliced(won, 1).map(({ text }) => text)).toEqual(Array(29).fill(`${size}\n`));
    expect(readFileSync(statePath(witness), 'utf8')).toBe(branch.checkpoint({ size }) + replies[won].text);
  });

  it('gets no cosignature while the disk refuses the write', async () => {
    const witness = await startAt(5);
    const health = async () => (await fetch(`${witness.url}/healthz`)).status;
    mkdirSync(`${statePath(witness)}.tmp`);
    expect([(await offer(witness, log, 5, 9)).status, await health()]).toEqual([503, 503]);
    expect(open(await lastCosigned(witness, log), witness).size).toBe(5);
    rmSync(`${statePath(witness)}.tmp`, { recursive: true });
    expect([(await offer(witness, log, 5, 9)).status, await health()]).toEqual([200, 200]);
  });
});

describe('evidence', () => {
  it('of a fork holds both signed checkpoints, whatever old size was named', async () => {
    const witness = await startAt(5);
    const fork = forkOf(log, 3);
    expect((await offer(witness, fork, 0, 5)).status).toBe(409);
    expect((await offer(witness, fork, 5, 9)).status).toBe(422);
    const cosigned = await lastCosigned(witness, log);
    expect(evidence(witness, 'forks')).toMatchObject(
      [5, 9].map((size) => ({ cosigned, offered: fork.checkpoint({ size }) })),
    );
  });

  it('is bounded, and public checkpoints with wrong proofs displace no fork', async () => {
    const witness = await startAt(5);
    await offer(witness, forkOf(log, 3), 5, 5);
    for (let size = 6; size <= 60; size++) await offer(witness, log, 5, size, { consistency: [] });
    await offer(witness, forkOf(log, 3), 5, 7);
    expect(evidence(witness, 'unproven')).toHaveLength(MAX_EVIDENCE_FILES);
    const first = evidence(witness, 'forks');
    expect(first).toHaveLength(2);
    for (let size = 6; size <= 60; size++) await offer(witness, forkOf(log, 2, 'third'), 5, size);
    expect(evidence(witness, 'forks')).toHaveLength(MAX_EVIDENCE_FILES);
    expect(evidence(witness, 'forks')).toEqual(expect.arrayContaining(first));
  });
});

describe('a start', () => {
  const edit = (path, change) => writeFileSync(path, change(readFileSync(path, 'utf8')));

  it.each([
    ['an emptied checkpoint', 'state_damaged', (w) => writeFileSync(statePath(w), '')],
    ['a changed size', 'state_damaged', (w) => edit(statePath(w), (text) => text.replace('\n5\n', '\n4\n'))],
    ['a lost cosignature', 'state_damaged', (w) => writeFileSync(statePath(w), log.checkpoint({ size: 5 }))],
    ['a lost checkpoint', 'state_damaged', (w) => rmSync(statePath(w))],
    ['a damaged list of origins', 'state_damaged', (w) => writeFileSync(statePath(w, 'origins.json'), '[')],
    ['a key without state', 'state_damaged', (w) => rmSync(statePath(w, ''), { recursive: true })],
    [
      'state without a key',
      'key_missing',
      (w) => ['key', 'vkey'].forEach((end) => rmSync(join(w.dataFolder, `witness.${end}`))),
    ],
    [
      'a damaged key',
      'malformed_key',
      (w) => edit(join(w.dataFolder, 'witness.key'), (text) => text.slice(0, -9)),
    ],
  ])('is refused, every time, after %s', async (_name, code, damage) => {
    const witness = await startAt(5);
    await witness.close();
    damage(witness);
    for (let i = 0; i < 2; i++)
      await expect(start({ data: witness.dataFolder })).rejects.toEqual(typedError(code));
  });

  it('remembers a log that left the trust file and came back', async () => {
    const witness = await startAt(5);
    await witness.close();
    const without = await start({ data: witness.dataFolder, keys: [other.key] });
    expect((await offer(without, log, 5, 6)).status).toBe(404);
    await without.close();
    expect((await offer(await start({ data: witness.dataFolder }), log, 0, 6)).text).toBe('5\n');
  });

  it('refuses settings that it cannot honour', async () => {
    const witness = await start({ name: 'w.example' });
    const data = witness.dataFolder;
    await expect(start({ port: new URL(witness.url).port })).rejects.toEqual(typedError('cannot_listen'));
    await witness.close();
    await expect(start({ data, name: 'other' })).rejects.toEqual(typedError('key_mismatch', '--name'));
    await expect(start({ data, keyType: 'ml-dsa-44' })).rejects.toEqual(
      typedError('key_mismatch', '--key-type'),
    );
    const longOrigin = { keyType: 'ml-dsa-44', keys: [new MemoryLog({ origin: 'o'.repeat(256) }).key] };
    for (const flags of [{ keyType: 'rsa' }, { name: 'a b' }, { port: '70000' }, longOrigin]) {
      await expect(start(flags)).rejects.toEqual(typedError('invalid_configuration'));
    }
  });
});
