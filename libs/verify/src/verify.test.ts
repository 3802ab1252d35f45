import { describe, expect, it } from 'vitest';
import { memoryFiles } from '#bundle';
import { utf8 } from '#tlog';
import { buildBundle } from '../../../test/support/make-bundle.js';
import { unreachableLog } from '../../../test/support/memory-log-reader.js';
import { MemoryLog, witnessKey } from '../../../test/support/memory-log.js';
import { edited, OTHER_HASH, scene, statuses } from '../../../test/support/verify-scene.js';
import { verifyBundle, verifyRoot } from './verify.js';

const toCrlf = (text) => text.replaceAll('\n', '\r\n');

describe('a sealed bundle', () => {
  it('is reported with its recorder, run, time, mode, policy and calls', async () => {
    const calls = [
      { tool: 'a' },
      { tool: 'b', error: 'no' },
      { tool: 'c', blocked: 'no' },
      { tool: 'd', phantom: 'no' },
    ];
    const { bundle, seal, verify } = scene({ bundle: { steps: [{ calls }] } });
    seal({ run: 'deploy/1' });
    const verdict = await verify();
    expect(verdict).toMatchObject({
      ok: true,
      root: bundle.root,
      index: 0,
      anchored: true,
      pinned: false,
      covers: 'bundle',
      recorder: 'ci',
      run: 'deploy/1',
      time: '2026-01-01T00:00:00.000Z',
      witnessedTime: undefined,
      mode: 'live',
      policyDigest: null,
      calls: { executed: 2, blocked: 1, phantom: 1 },
      source: 'log',
    });
    expect(Object.keys(statuses(verdict))).toEqual(['files', 'root', 'seal', 'demands', 'marks']);
  });

  it('says when it is a replay', async () => {
    const { seal, verify } = scene({ bundle: { replay: { source: 'x', driftIssues: [] } } });
    seal();
    expect(await verify()).toMatchObject({ ok: true, mode: 'replay' });
  });

  it('has each file read once', async () => {
    const { bundle, log, reader, seal } = scene();
    seal({ manifest: OTHER_HASH });
    const files = memoryFiles(bundle.files);
    const read = [];
    const counting = { ...files, read: (path) => (read.push(path), files.read(path)) };
    await verifyBundle(counting, { trust: log.trust(), log: reader });
    expect(read).toHaveLength(bundle.files.size);
    expect(new Set(read)).toEqual(new Set(bundle.files.keys()));
  });

  it('passes with an unlisted file, and reports it', async () => {
    const { bundle, seal, verify } = scene();
    seal();
    const verdict = await verify(
      {},
      edited(bundle.files, 'notes.txt', () => 'hello'),
    );
    expect(verdict).toMatchObject({
      ok: true,
      unlisted: ['notes.txt'],
      notes: [expect.stringContaining('notes.txt')],
    });
  });

  it('is covered only as far as its root by a seal without a manifest', async () => {
    const { seal, verify } = scene();
    seal({ manifest: undefined });
    expect(await verify()).toMatchObject({ ok: true, covers: 'root' });
    expect(await verify({ requireManifest: true })).toMatchObject({ ok: false, code: 'no_manifest' });
  });
});

describe('a bundle that was changed after it was sealed', () => {
  it.each(['receipt', 'log'])('is told what the %s sealed, and which file differs', async (source) => {
    const { bundle, seal, receipt, verify } = scene();
    const index = seal({ run: 'deploy/1' });
    const files = edited(bundle.files, 'agent_trace.json', (text) => text.replace('next', 'last'));
    const verdict = await verify(source === 'receipt' ? { receipt: receipt(index) } : {}, files);
    expect(verdict).toMatchObject({ standing: 'against', code: 'root_mismatch', anchored: false });
    expect(verdict.message).toContain('agent_trace.json differs');
    expect(verdict.message).toContain(
      `run ci/deploy/1 was sealed at 2026-01-01T00:00:00.000Z (entry 0) with root ${bundle.root}`,
    );
    expect(verdict.message).not.toContain('intact');
  });

  it('fails, rather than leaving doubt, while the log is unreachable', async () => {
    const { bundle, verify } = scene();
    const files = edited(bundle.files, 'agent_trace.json', (text) => text.replace('next', 'last'));
    const verdict = await verify({ log: unreachableLog }, files);
    expect(verdict).toMatchObject({ standing: 'against', code: 'root_mismatch' });
    expect(statuses(verdict).seal).toBe('unknown');
  });

  it('fails when it no longer parses', async () => {
    const { bundle, seal, verify } = scene();
    seal();
    const verdict = await verify(
      {},
      edited(bundle.files, 'meta.json', (text) => text.slice(1)),
    );
    expect(verdict).toMatchObject({ standing: 'against', code: 'malformed_json', root: undefined });
  });

  it('fails when only what lies outside the root was changed', async () => {
    const { seal, verify } = scene();
    seal();
    const verdict = await verify({}, buildBundle({ agent: 'renamed' }).files);
    expect(verdict).toMatchObject({ code: 'manifest_mismatch', anchored: false, covers: 'root' });
  });

  it.each([[['witness_manifest.json']], [['meta.json', 'hash_chain.txt', 'witness_manifest.json']]])(
    'is told that the run is intact and that %j got other line ends, and passes with rootOnly',
    async (names) => {
      const { bundle, seal, verify } = scene();
      seal();
      const files = edited(bundle.files, names, toCrlf);
      const { ok, message } = await verify({}, files);
      expect(ok).toBe(false);
      for (const part of ['the run is intact', 'line ends', '`rootOnly`', ...names])
        expect(message).toContain(part);
      expect(await verify({ rootOnly: true }, files)).toMatchObject({ ok: true, covers: 'root' });
    },
  );

  it('is not called intact if its root was never sealed', async () => {
    const { bundle, verify } = scene();
    const { message } = await verify({}, edited(bundle.files, 'meta.json', toCrlf));
    expect(message).toContain('not anchored');
    expect(message).not.toContain('intact');
  });
});

describe('a receipt', () => {
  it('suffices without a request to the log, also with Windows line ends', async () => {
    const { reader, seal, receipt, verify } = scene();
    const text = `\uFEFF${toCrlf(receipt(seal()).text)}`;
    expect(await verify({ receipt: { text, found: true } })).toMatchObject({ ok: true, source: 'receipt' });
    expect(reader.requests).toBe(0);
  });

  it.each([false, true])('of another bundle fails and lends it nothing (found: %s)', async (found) => {
    const { seal, receipt, verify } = scene();
    seal();
    const other = receipt(seal({ root: OTHER_HASH, run: 'other' }));
    const verdict = await verify({ receipt: { ...other, found } });
    expect(verdict).toMatchObject({ standing: 'against', code: 'root_mismatch', anchored: false });
    for (const name of ['recorder', 'run', 'time', 'index']) expect(verdict).not.toHaveProperty(name);
  });

  it('of a mark never stands in for a seal', async () => {
    const { seal, receipt, verify } = scene();
    const mark = receipt(seal({ run: 'r', events: 4, manifest: undefined }));
    expect(await verify({ receipt: mark })).toMatchObject({ code: 'not_a_seal', anchored: false });
    expect(await verify()).toMatchObject({ code: 'not_a_seal', anchored: false });
  });

  it('fails with any changed character, or else gives the same verdict', async () => {
    const { seal, receipt, verify } = scene();
    seal({ root: OTHER_HASH });
    const { text } = receipt(seal({ run: 'r' }));
    const genuine = await verify({ receipt: { text } });
    for (let at = 0; at < text.length; at++) {
      const changed = text.slice(0, at) + (text[at] === '0' ? '1' : '0') + text.slice(at + 1);
      const verdict = await verify({ receipt: { text: changed }, offline: true });
      expect(verdict, changed).toMatchObject(verdict.ok ? genuine : { standing: 'against', anchored: false });
    }
  });

  it('brings no keys: one signed under the same origin by another key fails', async () => {
    const { bundle, log, verify } = scene();
    const impostor = new MemoryLog({ origin: log.origin });
    const text = impostor.receiptText(impostor.append({ recorder: 'ci', root: bundle.root }));
    expect(await verify({ receipt: { text } })).toMatchObject({ standing: 'against', code: 'bad_signature' });
  });

  it("passes with unknown and reordered signatures, and fails without the log's", async () => {
    const [known, unknown] = [witnessKey('known'), witnessKey('unknown')];
    const { seal, receipt, verify } = scene({ witnesses: [known] });
    const lines = receipt(seal(), { cosigners: [{ key: unknown }, { key: known }] })
      .text.trimEnd()
      .split('\n');
    const [own, ...cosignatures] = lines.splice(-3);
    const signedBy = (...signatures) => ({ receipt: { text: [...lines, ...signatures, ''].join('\n') } });
    expect(await verify(signedBy(...cosignatures, own))).toMatchObject({ ok: true });
    expect(await verify(signedBy(...cosignatures))).toMatchObject({ code: 'bad_signature' });
  });

  it('that was found, and falls short, gives way to the log; one that was named does not', async () => {
    const { seal, receipt, verify } = scene({ witnesses: [witnessKey('w')] });
    seal({ recorder: 'other' });
    seal();
    for (const [short, code] of [
      [receipt(0), 'wrong_recorder'],
      [receipt(1, { cosigners: [] }), 'quorum_not_met'],
    ]) {
      const found = { recorder: 'ci', receipt: { ...short, found: true } };
      expect(await verify(found)).toMatchObject({ ok: true, index: 1, source: 'log' });
      expect(await verify({ ...found, receipt: short })).toMatchObject({ code });
      expect(await verify({ ...found, offline: true })).toMatchObject({ code });
      expect(await verify({ ...found, log: unreachableLog })).toMatchObject({ code, standing: 'against' });
    }
  });
});

describe('with no seal to be had', () => {
  it.each([
    [{}, 'not_anchored', 'against'],
    [{ log: unreachableLog }, 'log_unreachable', 'could_not_tell'],
    [{ offline: true }, 'no_receipt', 'could_not_tell'],
    [{ log: undefined }, 'no_log_url', 'wrong_use'],
  ])('%j gives %s', async (options, code, standing) => {
    expect(await scene().verify(options)).toMatchObject({ ok: false, anchored: false, code, standing });
  });
});

describe('asking for less', () => {
  it('checks a bundle against itself, or against a root, and does not call it anchored', async () => {
    const { bundle, verify } = scene();
    const less = { ok: true, anchored: false, covers: 'root' };
    expect(await verify({ trust: undefined, unanchored: true })).toMatchObject(less);
    expect(await verify({ trust: undefined, expect: ` ${bundle.root.toUpperCase()}\r\n` })).toMatchObject(
      less,
    );
    expect(await verify({ trust: undefined, expect: OTHER_HASH })).toMatchObject({ code: 'unexpected_root' });
  });

  it('still needs a seal when a root is expected and a trust file is given', async () => {
    const { bundle, verify } = scene();
    expect(await verify({ expect: bundle.root })).toMatchObject({ code: 'not_anchored' });
  });

  it('still checks a policy', async () => {
    const verdict = await scene().verify({ trust: undefined, unanchored: true, policy: utf8('x') });
    expect(verdict.code).toBe('wrong_policy');
  });
});

describe('a bare root', () => {
  it('is looked up in any spelling, and covers no bundle', async () => {
    const { bundle, log, reader, seal } = scene();
    seal();
    const options = { trust: log.trust(), log: reader };
    const verdict = await verifyRoot(`${bundle.root.toUpperCase()}\r\n`, options);
    expect(verdict).toMatchObject({ ok: true, root: bundle.root, anchored: true, covers: 'root' });
    expect(await verifyRoot(OTHER_HASH, options)).toMatchObject({ code: 'not_anchored' });
  });

  it.each([
    { policy: utf8('x') },
    { requireManifest: true },
    { rootOnly: true },
    { expect: OTHER_HASH },
    { unanchored: true },
  ])('refuses %j, which needs a bundle', async (options) => {
    const verdict = verifyRoot(OTHER_HASH, { trust: scene().log.trust(), ...options });
    await expect(verdict).rejects.toMatchObject({ code: 'usage' });
  });
});

describe('a seal that is dated too late', () => {
  const YEAR = 365 * 86_400_000;

  it('fails when its own cosignatures are older', async () => {
    const witness = witnessKey('w');
    const { log, seal, receipt, verify } = scene({ witnesses: [witness] });
    const index = seal();
    const cosigned = (ago) =>
      receipt(index, { cosigners: [{ key: witness, time: (log.time - ago) / 1000 }] });
    expect(await verify({ receipt: cosigned(60_000) })).toMatchObject({ ok: true });
    const verdict = await verify({ receipt: cosigned(YEAR), recorder: 'ci' });
    expect(verdict).toMatchObject({ standing: 'against', code: 'time_ahead', anchored: true });
    expect(statuses(verdict)).toMatchObject({ seal: 'failed', demands: 'passed' });
  });

  it("leaves doubt when it lies in the future, and names this machine's clock", async () => {
    const { bundle, log, reader, seal, receipt, verify } = scene();
    const index = seal({ time: Date.now() + YEAR });
    for (const verdict of [
      await verify(),
      await verify({ receipt: receipt(index), offline: true }),
      await verifyRoot(bundle.root, { trust: log.trust(), log: reader }),
    ]) {
      expect(verdict).toMatchObject({ ok: false, standing: 'could_not_tell', code: 'time_ahead' });
      expect(verdict.message).toContain("this machine's clock");
    }
  });
});

it.each([
  ['nothing', {}, {}, []],
  ['the files, with rootOnly', {}, { rootOnly: true }, ['files']],
  ['the files, for a seal with no manifest', { manifest: undefined }, {}, ['files']],
  ["a time that is the log's word", {}, { before: Date.now() }, ['time']],
  ['the marks, offline', { run: 'r', previous: 0 }, { offline: true }, ['marks']],
])('a pass lists what it left unchecked: %s', async (_name, claim, options, names) => {
  const { seal, receipt, verify } = scene();
  seal({ root: OTHER_HASH });
  const { ok, unchecked } = await verify({ receipt: receipt(seal(claim)), ...options });
  expect([ok, unchecked.map(({ name }) => name)]).toEqual([true, names]);
});

it('a pass says that no seal covers a file which the manifest does not list', async () => {
  const { bundle, seal, verify } = scene();
  seal();
  const verdict = await verify(
    {},
    edited(bundle.files, 'approval.txt', () => 'approved'),
  );
  expect(verdict).toMatchObject({ ok: true, unchecked: [{ name: 'unlisted' }] });
});

describe('what a full disk leaves', () => {
  it('is no evidence against a run, wherever its receipt was cut', async () => {
    const { log, seal, verify } = scene({ witnesses: [witnessKey('w')] });
    seal({ root: OTHER_HASH });
    const whole = utf8(log.receiptText(seal()));
    const codes = new Map();
    for (let length = 0; length < whole.length - 1; length++) {
      const { code } = await verify({
        receipt: { text: new TextDecoder().decode(whole.subarray(0, length)) },
      });
      codes.set(code, (codes.get(code) ?? 0) + 1);
    }
    // Cut at the end of the log's own line, it is a whole receipt with no cosignature.
    expect(Object.fromEntries(codes)).toEqual({ incomplete_receipt: whole.length - 3, quorum_not_met: 2 });
  });

  it.each(['', '\0'.repeat(600)])('gives way to the log, if the receipt was merely found', async (text) => {
    const { seal, verify } = scene();
    seal();
    const receipt = { text, found: true };
    expect(await verify({ receipt })).toMatchObject({
      ok: true,
      notes: [expect.stringContaining('cut short')],
    });
    expect(await verify({ receipt, offline: true })).toMatchObject({ standing: 'could_not_tell' });
  });

  it('is a run to recover, if it has a journal and no manifest', async () => {
    const { bundle, verify } = scene();
    const files = edited(bundle.files, 'journal.jsonl', () => '{}');
    files.delete('witness_manifest.json');
    expect(await verify({}, files)).toMatchObject({ standing: 'could_not_tell', code: 'not_sealed' });
  });
});
