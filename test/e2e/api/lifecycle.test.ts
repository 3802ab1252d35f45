import { execFileSync } from 'node:child_process';
import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { parseEntry } from '#anchor';
import { fromBase64, generateSignerKey, verifyConsistency } from '#tlog';
import { afterEach, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ApiLog, expectProblem, newRoot } from './api-log.ts';

const log = new ApiLog();
const keyPath = join(log.data, 'log.key');
let first;
let mark;
let recorder;

beforeAll(async () => {
  first = (await log.start({ origin: 'log.example/lifecycle' })).server;
  recorder = await log.addRecorder();
  await log.batch(Array.from({ length: 300 }, () => ({ root: newRoot() }))).expect(200);
  mark = await log.append({ run: 'a', events: 0 }, recorder.token);
  await log.close();
});

afterEach(() => log.close());

const refusal = (words) =>
  expect.objectContaining({ name: 'StartupError', message: expect.stringMatching(words) });

function setKeyAside() {
  renameSync(keyPath, `${log.data}.key`);
  onTestFinished(() => renameSync(`${log.data}.key`, keyPath));
}

describe('the first start', () => {
  it('creates the log, and what a client needs to use it', () => {
    expect(first).toMatchObject({ created: true, size: 0, origin: 'log.example/lifecycle' });
    expect(log.file('trust.txt')).toContain(`log ${first.vkey} ${first.url}\n`);
    const script = '. ./client.env && printenv HOLDFAST_URL HOLDFAST_TRUST HOLDFAST_TOKEN';
    expect(execFileSync('sh', ['-c', script], { cwd: log.data, encoding: 'utf8' })).toBe(
      `${first.url}\n${join(log.data, 'trust.txt')}\n${log.token}\n`,
    );
  });

  it('keeps its secrets from other users', () => {
    const modes = ['.', 'log.key', 'admin.token', 'client.env'].map(
      (name) => statSync(join(log.data, name)).mode & 0o777,
    );
    expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
  });

  it("writes a recorder's token to no file", () => {
    const paths = readdirSync(log.data, { recursive: true }).map((name) => join(log.data, name));
    expect(
      paths.filter((path) => statSync(path).isFile() && readFileSync(path).includes(recorder.token)),
    ).toEqual([]);
  });
});

describe('a later start', () => {
  it('goes on with the same key, tree, credentials, slots and marks', async () => {
    await log.start();
    expect(log.server).toMatchObject({ created: false, size: 301, vkey: first.vkey });
    const before = log.expectProved(mark).checkpoint;
    const claim = { run: 'a', events: 0, root: mark.root };
    expect((await log.submit(claim, recorder.token).expect(200)).body).toEqual(mark);
    expectProblem(await log.submit({ ...claim, root: newRoot() }, recorder.token), 409, 'conflict');

    const seal = await log.append({ run: 'a' }, recorder.token);
    expect(parseEntry(seal.entry).previous).toBe(mark.index);
    const { body } = await log.get('/consistency/301/302').expect(200);
    verifyConsistency(before, log.expectProved(seal).checkpoint, body.hashes.map(fromBase64));
    await log.append();
    await log.addRecorder();
  });

  it('is refused with an old key and an empty database, however often it is tried', async () => {
    const empty = new ApiLog();
    onTestFinished(() => empty.close());
    mkdirSync(empty.data);
    copyFileSync(keyPath, join(empty.data, 'log.key'));
    await expect(empty.start()).rejects.toThrow(refusal(/log\.key/));
    await expect(empty.start()).rejects.toThrow(refusal(/log\.key/));
  });

  it('is refused with another key, even of the same name', async () => {
    setKeyAside();
    writeFileSync(keyPath, generateSignerKey(first.origin), { mode: 0o600 });
    await expect(log.start()).rejects.toThrow(refusal(/key/));
  });

  it('is refused with no key, and makes none', async () => {
    setKeyAside();
    await expect(log.start()).rejects.toThrow(refusal(/log\.key/));
    expect(readdirSync(log.data)).not.toContain('log.key');
  });

  it('is refused with another origin', async () => {
    await expect(log.start({ origin: 'log.example/other' })).rejects.toThrow(
      refusal(/log\.example\/lifecycle/),
    );
  });
});

describe('a read-only start', () => {
  it('needs no key, proves every acknowledged entry, and takes no write', async () => {
    await log.start();
    const last = await log.append();
    await log.close();
    setKeyAside();
    await log.start({ readOnly: true });

    for (const { index } of [mark, last])
      log.expectProved((await log.get(`/entries/${index}`).expect(200)).body);
    expect(await log.size()).toBe(last.index + 1);
    for (const path of ['/tile/0/000', '/trust', '/readyz', `/proof/${last.root}`])
      await log.get(path).expect(200);
    expectProblem(await log.submit({ root: newRoot() }), 403, 'read_only');
    expectProblem(await log.batch([{ root: newRoot() }]), 403, 'read_only');
    expectProblem(await log.admin('post').send({ name: 'new' }), 403, 'read_only');
    expectProblem(await log.admin('delete', '/local'), 403, 'read_only');
  });
});

describe('configuration', () => {
  it.each([
    [{ port: '70000' }, /port/],
    [{ port: 'http' }, /port/],
    [{ origin: 'a b' }, /origin/],
    [{ origin: 'a+b' }, /origin/],
    [{ origin: 'a\u200Bb' }, /origin/],
  ])('is refused with %j', async (options, words) => {
    await expect(new ApiLog().start(options)).rejects.toThrow(refusal(words));
  });
});
