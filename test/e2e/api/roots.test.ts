import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { parseEntry, parseReceipt, verifyReceipt } from '#anchor';
import { describe, expect, it } from 'vitest';
import { temporaryFolder } from '../../support/cli.ts';
import { expectProblem, newName, newRoot, useLog } from './api-log.ts';

const log = useLog();

const previousOf = (anchor) => parseEntry(anchor.entry).previous;
const identity = ({ index, time, entry }) => ({ index, time, entry });

describe('POST /roots', () => {
  it('answers with an anchor that proves into the newest checkpoint, leaving absent members out', async () => {
    const [root, before] = [newRoot(), Date.now()];
    const anchor = await log.append({ root });
    const { entry, checkpoint } = log.expectProved(anchor);
    expect(Object.keys(anchor).sort().join(' ')).toBe('checkpoint entry inclusion index recorder root time');
    expect(anchor.entry).toBe(`holdfast/entry/v1\ntime ${entry.time}\nrecorder local\nroot ${root}\n`);
    expect(entry.time).toBeGreaterThanOrEqual(before);
    expect(entry.time).toBeLessThanOrEqual(Date.now());
    expect(checkpoint).toEqual(await log.checkpoint());
    expect(checkpoint.size).toBe(anchor.index + 1);
  });

  it('takes hex in either case with white space around it, and the longest run name', async () => {
    const [root, manifest, run] = [newRoot(), newRoot(), 'A._:/@=-'.repeat(25)];
    const anchor = await log.append({
      root: ` ${root.toUpperCase()}\r\n`,
      manifest: `${manifest.toUpperCase()}\t`,
      run,
    });
    expect(log.expectProved(anchor).entry).toMatchObject({ root, manifest, run });
  });

  it.each([
    ['text/plain', 'text/plain'],
    ['text/plain; charset=utf-8', 'text/plain'],
    ['application/json;q=0.5, text/plain', 'text/plain'],
    ['application/json, text/plain, */*', 'application/json'],
    ['*/*', 'application/json'],
  ])('answers Accept: %s with %s', async (accept, type) => {
    const response = await log.submit({ root: newRoot() }).set('Accept', accept).expect(201);
    expect(response.type).toBe(type);
    expect(response.headers.vary).toMatch(/\baccept\b(?!-)/i);
  });

  it('takes JSON as Windows saves it', async () => {
    const root = newRoot();
    const sent = log.post('/roots').set('Content-Type', 'Application/JSON; charset=UTF-8');
    expect(
      (
        await sent
          .serialize((text) => text)
          .send(`\uFEFF{\r\n"root": "${root}"\r\n}\r\n`)
          .expect(201)
      ).body.root,
    ).toBe(root);
  });

  it('gives a retry after a lost reply the same index and a full receipt', async () => {
    const claim = { root: newRoot(), run: newName() };
    const { index } = await log.append(claim);
    await log.append();
    const { text } = await log.submit(claim).accept('text/plain').expect(200);
    expect(verifyReceipt(parseReceipt(text), log.trust)).toMatchObject({
      index,
      entry: claim,
      checkpoint: { size: index + 2 },
    });
  });

  it('gives each of many concurrent submissions an index, and a proof that fits its checkpoint', async () => {
    const first = await log.size();
    const appendThenRead = async () => {
      const anchor = await log.append();
      return [anchor, (await log.get(`/proof/${anchor.root}`).expect(200)).body];
    };
    const pairs = await Promise.all(Array.from({ length: 60 }, appendThenRead));
    for (const anchor of pairs.flat()) log.expectProved(anchor);
    const anchors = pairs.map(([anchor]) => anchor).sort((a, b) => a.index - b.index);
    expect(anchors.map(({ index }) => index - first)).toEqual([...Array(60).keys()]);
    const times = anchors.map(({ time }) => Date.parse(time));
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  });
});

describe('a bare root', () => {
  it.each([
    ['as Cogitator writes it', (root) => `${root}\n`],
    ['in capitals', (root) => root.toUpperCase()],
    ['with CRLF', (root) => `${root}\r\n`],
    ['with a byte order mark', (root) => `\uFEFF${root}\r\n`],
  ])('is anchored by curl --data-binary %s', async (_name, save) => {
    const [root, file] = [newRoot(), join(temporaryFolder(), 'witness_root.txt')];
    writeFileSync(file, save(root));
    const flags = ['-q', '-sS', '--noproxy', '*', '-H', `Authorization: Bearer ${log.token}`];
    const { stdout } = await promisify(execFile)('curl', [
      ...flags,
      '--data-binary',
      `@${file}`,
      `${log.server.url}/roots`,
    ]);
    expect(log.expectProved(JSON.parse(stdout)).entry.root).toBe(root);
  });

  it.each(['text/plain', 'application/octet-stream', 'application/x-anything', ''])(
    'takes its run from the query, with the content type %j',
    async (type) => {
      const [root, run] = [newRoot(), `deploy/${newName()}@a=b`];
      const response = await fetch(`${log.server.url}/roots?run=${run}`, {
        method: 'POST',
        headers: { authorization: `Bearer ${log.token}`, ...(type && { 'content-type': type }) },
        body: Buffer.from(root),
      });
      expect(await response.json()).toMatchObject({ root, run });
      expect(response.headers.get('cache-control')).toBe('no-store');
    },
  );
});

describe('one run, one root', () => {
  it.each([
    ['a seal', { run: newName(), manifest: newRoot() }],
    ['a mark', { run: newName(), events: 0 }],
    ['a root with no run', {}],
  ])('a repeat of %s gets the original entry and appends nothing', async (_name, claim) => {
    const original = await log.append(claim);
    const { body } = await log.submit({ ...claim, root: original.root.toUpperCase() }).expect(200);
    log.expectProved(body);
    expect(identity(body)).toEqual(identity(original));
    expect(await log.size()).toBe(original.index + 1);
  });

  it.each([
    ['another root', {}, { root: newRoot() }],
    ['another manifest', { manifest: newRoot() }, { manifest: newRoot() }],
    ['a manifest added', {}, { manifest: newRoot() }],
    ['a manifest dropped', { manifest: newRoot() }, {}],
    ['another root for a mark', { events: 3 }, { events: 3, root: newRoot() }],
  ])('%s is a conflict that carries the original', async (_name, first, second) => {
    const claim = { run: newName(), root: newRoot() };
    const original = await log.append({ ...claim, ...first });
    const response = await log.submit({ ...claim, ...second }).accept('text/plain');
    expectProblem(response, 409, 'conflict', {
      anchor: identity(original),
      detail: expect.stringContaining(claim.run),
    });
    log.expectProved(response.body.anchor);
    expect(await log.size()).toBe(original.index + 1);
  });

  it('a sealed run takes no new mark, but repeats an old one', async () => {
    const run = newName();
    const mark = await log.append({ run, events: 1 });
    const seal = await log.append({ run });
    const refused = await log.submit({ run, events: 2, root: newRoot() });
    expectProblem(refused, 409, 'run_sealed', { anchor: identity(seal) });
    const repeat = await log.submit({ run, events: 1, root: mark.root }).expect(200);
    expect(identity(repeat.body)).toEqual(identity(mark));
  });

  it('one root fills many slots', async () => {
    const [root, run, first] = [newRoot(), newName(), await log.size()];
    const claims = [{}, { manifest: newRoot() }, { run, events: 0 }, { run }, { run: run.toUpperCase() }];
    for (const { token } of [log, await log.addRecorder()]) {
      for (const claim of claims) await log.append({ root, ...claim }, token);
    }
    expect(await log.size()).toBe(first + 10);
  });

  it('of simultaneous claims to a run, one wins, its equals repeat and the rest conflict', async () => {
    const [run, roots, first] = [newName(), [newRoot(), newRoot()], await log.size()];
    const responses = await Promise.all(
      Array.from({ length: 40 }, (_, i) => log.submit({ run, root: roots[i % 2] })),
    );
    const count = (status) => responses.filter((response) => response.status === status).length;
    expect([201, 200, 409].map(count)).toEqual([1, 19, 20]);
    expect(await log.size()).toBe(first + 1);
  });

  it("previous leads to the run's latest earlier mark, by index and not by events", async () => {
    const [run, other] = [newName(), await log.addRecorder()];
    const chain = [];
    for (const events of [0, 2 ** 53 - 1, 5, undefined]) {
      chain.push(await log.append({ run, events }));
      await log.append({ run, events }, other.token);
      await log.append({ run: `${run}x`, events });
    }
    expect(chain.map(previousOf)).toEqual([undefined, ...chain.slice(0, 3).map(({ index }) => index)]);
    for (const anchor of chain) log.expectProved(anchor);
  });
});

describe('POST /roots/batch', () => {
  it('proves 1,000 roots, in order, into one checkpoint', async () => {
    const roots = Array.from({ length: 1000 }, (_, i) => ({
      root: newRoot(),
      run: `${i}`.padEnd(200, 'x'),
      manifest: newRoot(),
    }));
    const first = await log.size();
    const { body } = await log.batch(roots).expect(200);
    expect(body.results).toMatchObject(
      roots.map((claim, i) => ({ ...claim, status: 201, index: first + i })),
    );
    for (const result of body.results) {
      expect(result).not.toHaveProperty('checkpoint');
      log.expectProved(result, body.checkpoint);
    }
  });

  it('gives each claim its own status, and the first claim to a slot wins', async () => {
    const old = await log.append({ run: newName() });
    const [run, root, first] = [newName(), newRoot(), old.index + 1];
    const expected = [
      [
        { run, root, events: 0 },
        { status: 201, index: first },
      ],
      [
        { run, root: 'abc' },
        { status: 400, code: 'invalid_request', member: expect.stringContaining('root') },
      ],
      [
        { run, root, events: 7 },
        { status: 201, index: first + 1 },
      ],
      [
        { run, root },
        { status: 201, index: first + 2 },
      ],
      [
        { run, root },
        { status: 200, index: first + 2 },
      ],
      [
        { run, root: newRoot() },
        { status: 409, code: 'conflict', anchor: { index: first + 2 } },
      ],
      [
        { run, root, events: 8 },
        { status: 409, code: 'run_sealed', anchor: { index: first + 2 } },
      ],
      [
        { run: old.run, root: old.root },
        { status: 200, index: old.index },
      ],
      [
        { run: old.run, root },
        { status: 409, code: 'conflict', anchor: { index: old.index } },
      ],
      [null, { status: 400, code: 'invalid_request' }],
    ];
    const { body } = await log.batch(expected.map(([claim]) => claim)).expect(200);
    expect(body.results).toMatchObject(expected.map(([, result]) => result));
    for (const result of body.results.filter(({ status }) => status !== 400)) {
      expect(result.anchor ?? result).not.toHaveProperty('checkpoint');
      log.expectProved(result.anchor ?? result, body.checkpoint);
    }
    expect([0, 2, 3].map((i) => previousOf(body.results[i]))).toEqual([undefined, first, first + 1]);
    expect(await log.size()).toBe(first + 3);
  });

  it('answers with the newest checkpoint even when it appends nothing', async () => {
    const { root } = await log.append();
    const { note } = await log.checkpoint();
    for (const roots of [[{ root }], [{ root: 'abc' }], []]) {
      expect((await log.batch(roots).expect(200)).body.checkpoint).toBe(note);
    }
  });
});
