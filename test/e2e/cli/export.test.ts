import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { inspectBundle, memoryFiles } from '#bundle';
import { holdfast, HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { viaParent } from '../../support/find-evidence.js';
import { erasureBundle, hiddenBundle } from '../../support/hidden-scene.js';
import { staticFiles, writeFiles } from '../../support/log-files.js';
import { cleanEnvironment } from '../../support/log-process.js';
import { buildBundle } from '../../support/make-bundle.js';
import { entriesOf, makeZip } from '../../support/make-zip.js';
import { witnessKey } from '../../support/memory-log.js';
import { MOCK_TOKEN, startMockLog } from '../../support/mock-log.js';
import { edited, OTHER_HASH } from '../../support/verify-scene.js';

const [A, B] = [1, 2].map((seed) => buildBundle({ seed }));

/** A log on loopback, its trust file, and a folder `runs`. */
async function scene(logOptions?) {
  const cwd = temporaryFolder();
  const mock = await startMockLog(logOptions);
  const { log } = mock;
  const write = (path, text) => writeFileSync(join(cwd, path), text);
  const run = (...args) => holdfast(args, { cwd, env: { HOLDFAST_TRUST: 'trust' } });
  const python = (...args) => execFileSync('python3', args, { cwd, encoding: 'utf8' });
  write('trust', mock.trust);
  return {
    cwd,
    mock,
    write,
    run,
    python,
    put: (name, { files }) => writeFiles(join(cwd, 'runs', name), files),
    mark: async (run, { files }, root?) => {
      const { stateAt } = await inspectBundle(memoryFiles(files));
      log.append({ recorder: 'ci', run, events: 2, root: root ?? stateAt(2) });
    },
    seal: (run, { root, manifestHash: manifest, files }, proof: object | false = {}) => {
      const index = log.append({ recorder: 'ci', run, root, manifest });
      writeFiles(join(cwd, 'runs', run), files);
      if (proof) write(`runs/${run}.tlog-proof`, log.receiptText(index, proof));
    },
    pack: (...args) => run('export', ...args, '--out', 'out.zip'),
    verify: (...args) => run('verify', 'out.zip', '--offline', '--require-marks', '--json', ...args),
    /** Another implementation unpacks it. */
    unpack: () => {
      python('-m', 'zipfile', '-e', 'out.zip', 'unpacked');
      return readdirSync(join(cwd, 'unpacked')).sort();
    },
  };
}

describe('export', () => {
  it('packs what verifies offline, with the marks and a receipt from the log, and no stray file', async () => {
    const { cwd, mock, mark, seal, write, pack, verify, unpack, run } = await scene();
    await mark('a', A);
    seal('a', A);
    seal('b', B, false);
    write('runs/a/.env', 'secret');
    write('runs/a/hidden_values.jsonl', 'secret');
    const { status, stdout, stderr } = await pack('runs');
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(stdout).toMatch(/^Wrote out.zip with 2 bundles\. .* will verify as OK\.\n/);
    expect(stdout).toContain('Left out: 2 files in runs/a that its manifest does not list');

    await mock.close();
    const { json } = await verify();
    expect(json).toMatchObject({ ok: true, results: [{ marks: { checked: true, count: 1 } }, { run: 'b' }] });
    expect(unpack()).toEqual([
      'README.txt',
      'a',
      'a.tlog-proof',
      'a.tlog-proof-marks',
      'b',
      'b.tlog-proof',
      'verifier.html',
    ]);
    expect(new Set(readdirSync(join(cwd, 'unpacked/a')))).toEqual(new Set(A.files.keys()));
    expect(readFileSync(join(cwd, 'unpacked/verifier.html'), 'utf8')).toBe(
      readFileSync('dist/web/verifier.html', 'utf8'),
    );
    expect(readFileSync(join(cwd, 'unpacked/README.txt'), 'utf8')).toContain('proves nothing until');
    const folder = await run('verify', 'unpacked', '--offline', '--require-marks', '--json');
    expect(JSON.parse(folder.stdout.replaceAll('unpacked/', 'out.zip/'))).toEqual(json);
    // An export needs no log to be packed again.
    expect(await run('export', 'out.zip', '--out', 'again.zip', '--offline')).toMatchObject({ status: 0 });
  });

  it('takes a newer receipt where the quorum needs one, and replaces damaged proofs of marks', async () => {
    const { mark, seal, write, pack, verify } = await scene({ witnesses: [witnessKey('w')] });
    await mark('a', A);
    seal('a', A, { cosigners: [] });
    write('runs/a.tlog-proof-marks', 'holdfast/marks/v1\n');
    expect(await pack('runs/a')).toMatchObject({ status: 0 });
    expect((await verify()).json).toMatchObject({
      ok: true,
      results: [{ witnessedTime: expect.any(String) }],
    });
  });

  it('packs the evidence against a run, and fails as the zip will', async () => {
    const { mark, seal, put, pack, verify } = await scene();
    await mark('a', A, OTHER_HASH);
    seal('a', A);
    seal('b', B, false);
    put('b', { files: edited(B.files, 'tool_transcript.json', (text) => text.slice(0, 50)) });
    const exported = await pack('runs', '--json');
    const verified = await verify();
    expect([exported.status, verified.status]).toEqual([1, 1]);
    const codes = ({ json }) => json.results.map(({ code, message }) => ({ code, message }));
    expect(codes(exported)).toEqual(codes(verified));
    expect(codes(verified)).toMatchObject([{ code: 'mark_off_chain' }, { code: 'malformed_json' }]);
  });

  it('says what it could not include, and does not exit with 0', async () => {
    const { mock, mark, seal, pack, verify } = await scene();
    await mark('a', A);
    seal('a', A);
    seal('b', B, false);
    await mock.close();
    expect(await pack('runs', '--timeout', '0', '--json')).toMatchObject({
      status: 3,
      json: {
        leftOut: [
          { bundle: 'runs/a', what: 'marks' },
          { bundle: 'runs/b', what: 'receipt' },
        ],
      },
    });
    expect(await verify()).toMatchObject({ status: 3 });
    const { status, stdout } = await pack('runs/a', '--offline', '--force');
    expect(status).toBe(3);
    expect(stdout).toMatch(/^Wrote .* but 1 thing could not be included[^]*marks of runs\/a: .*offline/);
  });

  it('does not pass a bundle that fails only for a file that is left out, nor follow a link out of it', async () => {
    const { cwd, seal, write, pack, unpack } = await scene();
    seal('a', A);
    seal('b', B);
    write('runs/a/META.JSON', '{}');
    expect(await pack('runs/a', '--json')).toMatchObject({ status: 1, json: { code: 'decoy_file' } });
    rmSync(join(cwd, 'runs/b/hash_chain.txt'));
    symlinkSync('../../trust', join(cwd, 'runs/b/hash_chain.txt'));
    expect(await pack('runs/b', '--force')).toMatchObject({ status: 1 });
    unpack();
    expect(readdirSync(join(cwd, 'unpacked/b'))).not.toContain('hash_chain.txt');
  });

  it('packs logged erasures, and warns of the values that go out', async () => {
    const { cwd, seal, put, pack, verify, unpack } = await scene();
    const run = hiddenBundle();
    seal('a', run.without(0));
    seal('a.erasure-1', erasureBundle(run, [0]), false);
    const { status, stderr } = await pack('runs');
    expect(status).toBe(0);
    expect(stderr).toContain('3 hidden values in the clear');
    expect(statSync(join(cwd, 'out.zip')).mode & 0o077).toBe(0);
    const { json } = await verify('--recorder', 'ci', '--run', 'a');
    expect(json).toMatchObject({ ok: true, results: [{ values: { shown: 3, withheld: 0, erased: 1 } }] });

    put('a.erasure-2', erasureBundle(run, [1]));
    expect((await pack('runs/a', '--force', '--json')).json).toMatchObject({
      ok: false,
      leftOut: [{ what: 'erasure' }],
    });
    expect(unpack().filter((name) => name.includes('erasure'))).toEqual([
      'a.erasure-1',
      'a.erasure-1.tlog-proof',
    ]);
  });

  it('keeps bundles of one name apart, so that an audit of the zip knows each', async () => {
    const { cwd, mock, seal, pack, run } = await scene();
    seal('may/a', A);
    seal('june/a', B);
    expect((await pack('runs', '--json')).json.results).toMatchObject([
      { path: 'june/a' },
      { path: 'may/a' },
    ]);
    writeFiles(join(cwd, 'mirror'), staticFiles(mock.log));
    const audit = (zip) => run('audit', zip, '--recorder', 'ci', '--log', 'mirror', '--json');
    expect(await audit('out.zip')).toMatchObject({ status: 0, json: { summary: { genuine: 2 } } });
  });

  it("keeps a bundle that depends on its folder's name verifying, or says that it cannot", async () => {
    const { seal, run, pack, verify } = await scene();
    seal('a', viaParent(A, 'a'));
    seal('b.', viaParent(B, 'b.'));
    expect(await run('verify', 'runs')).toMatchObject({ status: 0 });
    expect(await pack('runs', '--json')).toMatchObject({
      status: 3,
      json: { leftOut: [{ bundle: 'runs/b.', message: expect.stringContaining('a copy would not be') }] },
    });
    expect((await verify()).json).toMatchObject({ ok: true, results: [{ bundle: 'out.zip/a' }] });
  });

  it("writes headers that agree with the directory, and the openings for their owner's eyes", async () => {
    const { seal, pack, python } = await scene();
    seal('a', hiddenBundle());
    await pack('runs');
    const script = `import zipfile
entry = zipfile.ZipFile('out.zip').getinfo('a/hidden_values.jsonl')
print(oct(entry.external_attr >> 16), entry.flag_bits, open('out.zip', 'rb').read()[entry.header_offset + 6])`;
    expect(python('-c', script).trim()).toBe('0o100600 8 8');
  });

  it('replaces no file unasked, and leaves nothing when it fails', async () => {
    const { cwd, seal, write, run, pack } = await scene();
    seal('a', A);
    write('out.zip', 'mine');
    write('cut.zip', 'PK');
    expect(await pack('runs', '--json')).toMatchObject({ status: 2, json: { code: 'file_exists' } });
    expect(await pack('cut.zip', '--force')).toMatchObject({ status: 3 });
    for (const out of ['runs/a/in.zip', 'out.tar', 'nowhere/out.zip'])
      expect(await run('export', 'runs', '--out', out), out).toMatchObject({ status: 2 });
    expect(readFileSync(join(cwd, 'out.zip'), 'utf8')).toBe('mine');
    expect(readdirSync(cwd).sort()).toEqual(['cut.zip', 'out.zip', 'runs', 'trust']);
  });

  it('leaves nothing when it is interrupted', async () => {
    const { cwd, mock, seal } = await scene();
    seal('a', A, false);
    const args = [HOLDFAST_BIN, 'export', 'runs', '--out', 'out.zip', '--trust', 'trust'];
    const child = spawn(process.execPath, args, { cwd, env: cleanEnvironment({}), stdio: 'ignore' });
    mock.intercept = () => void child.kill('SIGINT');
    expect(await once(child, 'exit')).toEqual([null, 'SIGINT']);
    expect(readdirSync(cwd).sort()).toEqual(['runs', 'trust']);
  });
});

describe('a zip', () => {
  it("that Python made gets its folder's verdicts, and its trust file is not used", async () => {
    const { cwd, mock, seal, put, write, python, run, verify } = await scene();
    seal('a', A);
    seal('b', B);
    put('b', { files: edited(B.files, 'hash_chain.txt', (text) => `${text}x`) });
    write('runs/trust.txt', mock.trust);
    python('-m', 'zipfile', '-c', 'out.zip', 'runs');
    const [zip, folder] = [await verify(), await run('verify', 'runs', '--offline', '--json')];
    expect(zip.status).toBe(1);
    expect(JSON.parse(zip.stdout.replaceAll('out.zip/', ''))).toEqual(folder.json);
    expect((await holdfast(['verify', 'out.zip', '--json'], { cwd })).json.code).toBe('no_trust_file');
  });

  it('in a folder is read if nothing else is there, and else named', async () => {
    const { cwd, seal, run } = await scene();
    writeFiles(join(cwd, 'runs'), new Map([['old.ZIP', makeZip(entriesOf(B.files, 'b/'))]]));
    expect((await run('verify', 'runs', '--json')).json.results).toMatchObject([
      { bundle: 'runs/old.ZIP/b' },
    ]);
    seal('a', A);
    const { status, stdout, stderr } = await run('verify', 'runs');
    expect({ status, stderr }).toEqual({
      status: 0,
      stderr: expect.stringContaining('runs/old.ZIP is a zip'),
    });
    expect(stdout.split('\n')[0]).toContain('passed over');
    expect((await run('verify', 'runs', '--json')).json).not.toHaveProperty('passedOver');
  });

  it('gives one of its runs by the path that is printed for it', async () => {
    const { seal, pack, run, write } = await scene();
    seal('a', A);
    seal('ab', B);
    await pack('runs');
    const verify = (path, ...args) => run('verify', path, '--offline', '--json', ...args);
    const pinned = (path) => verify(path, '--recorder', 'ci', '--run', 'a');
    expect((await pinned('out.zip')).json.message).toMatch(/give only that run's, as in out.zip\/a$/);
    for (const path of ['out.zip/a', './out.zip/a/'])
      expect((await pinned(path)).json).toMatchObject({ ok: true, pinned: true, bundle: 'out.zip/a' });
    expect((await pinned('out.zip/ab')).json.code).toBe('wrong_run');
    expect((await verify('out.zip/')).json.results).toHaveLength(2);
    expect(await verify('out.zip/c')).toMatchObject({ status: 2, json: { code: 'not_a_bundle' } });
    expect((await run('anchor', 'out.zip/a', '--json')).status).toBe(2);
    expect((await verify('out.zip', 'trust')).json.message).toContain('a trust file goes after --trust');
    write('out.zip', 'PK\x03\x04');
    expect(await verify('out.zip/a')).toMatchObject({ status: 3, json: { code: 'unreadable' } });
  });

  it('is read from a pipe', async () => {
    const { cwd, seal, pack } = await scene();
    seal('a', A);
    await pack('runs');
    const script = 'cat out.zip | "$0" "$1" verify /dev/stdin --trust trust --offline';
    const options = { cwd, env: cleanEnvironment({}), encoding: 'utf8' } as const;
    expect(execFileSync('sh', ['-c', script, process.execPath, HOLDFAST_BIN], options)).toMatch(
      /^OK +\/dev\/stdin\/a/,
    );
  });

  it('that is damaged accuses no run in an audit', async () => {
    const { cwd, mock, seal, write, run } = await scene();
    seal('a', A);
    writeFiles(join(cwd, 'mirror'), staticFiles(mock.log));
    const entries = entriesOf(A.files, 'a/');
    for (const zip of [makeZip(entries).subarray(0, -9), makeZip(entries, { crc: 1 })]) {
      write('cut.zip', zip);
      const { status, json } = await run('audit', 'cut.zip', '--recorder', 'ci', '--log', 'mirror', '--json');
      expect({ status, code: json.code }).toEqual({ status: 3, code: 'unreadable' });
    }
  });

  it('is refused plainly by --witness, with the status that Cogitator gives', async () => {
    const { write, run } = await scene();
    write('a.zip', makeZip(entriesOf(A.files)));
    const { status, stderr } = await run('verify', '--witness', 'a.zip');
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('needs a folder') });
  });

  it.each([
    ['anchor', 'a.zip'],
    ['policy', 'check', 'policy.toml', 'a.zip'],
    ['drift', 'a.zip', 'a.zip'],
  ])('is refused plainly by %s %s', async (...args) => {
    const { write, run } = await scene();
    write('a.zip', makeZip(entriesOf(A.files)));
    write('policy.toml', 'schema_version = 1\n');
    expect(await run(...args)).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/is a zip.*needs a folder/),
    });
  });
});

it('finds a receipt as the log page saves it, for one bundle alone', async () => {
  const { mock, seal, write, run } = await scene();
  seal('a', A, false);
  write(`runs/${A.root} (1).tlog-proof`, mock.log.receiptText(0));
  expect(await run('verify', 'runs/a', '--offline')).toMatchObject({ status: 0, stderr: '' });
});

it('takes a receipt that is among the arguments if it fits, as the page does with a drop', async () => {
  const { cwd, mock, seal, write, run } = await scene();
  seal('a', A, false);
  seal('b', B, false);
  write('saved.tlog-proof', mock.log.receiptText(0));
  symlinkSync('a.erasure-1', join(cwd, 'runs/a.erasure-1'));
  expect(await run('verify', 'runs/a', 'saved.tlog-proof', '--offline')).toMatchObject({
    status: 0,
    stderr: '',
  });
  const { json } = await run('verify', 'runs/b', 'saved.tlog-proof', '--offline', '--json');
  expect(json).toMatchObject({ code: 'no_receipt', passedOver: ['saved.tlog-proof'] });
});

it('asks the log rather than take a receipt that lies about under another name', async () => {
  const { mock, seal, write, run } = await scene();
  seal('a', A, false);
  write('runs/old.tlog-proof', mock.log.receiptText(0));
  write('runs/a.tlog-proof.txt', 'notes');
  expect((await run('verify', 'runs', '--json')).json).toMatchObject({
    ok: true,
    results: [{ source: 'log' }],
  });
});

it('finds the second erasure of one bundle, though the first is gone', async () => {
  const { seal, run } = await scene();
  const hidden = hiddenBundle();
  seal('a', hidden.without(0));
  seal('a.erasure-2', erasureBundle(hidden, [0]));
  const { json } = await run('verify', 'runs/a', '--offline', '--require-values', '--json');
  expect(json).toMatchObject({ ok: true, values: { withheld: 0, erased: 1 } });
});

it("holds no erasure to its run's root, but any other bundle of such a name", async () => {
  const { seal, run } = await scene();
  const hidden = hiddenBundle();
  seal('a', hidden.without(0));
  seal('a.erasure-1', erasureBundle(hidden, [0]));
  seal('a.erasure-2', B);
  const { json } = await run('verify', 'runs', '--expect', hidden.root, '--json');
  expect(json.results.map(({ ok }) => ok)).toEqual([true, true, false]);
});

it('anchor calls an erased value erased, and --witness says that it checks none', async () => {
  const { cwd, mock, put, run } = await scene();
  const hidden = hiddenBundle();
  const erasure = erasureBundle(hidden, [0]);
  put('a', hidden.without(0));
  put('a.erasure-1', erasure);
  mock.log.append({
    recorder: 'mock',
    run: 'a.erasure-1',
    root: erasure.root,
    manifest: erasure.manifestHash,
  });
  const env = { HOLDFAST_TRUST: 'trust', HOLDFAST_TOKEN: MOCK_TOKEN };
  const { status, stdout, stderr } = await holdfast(['anchor', 'runs/a', '--run', 'a'], { cwd, env });
  expect({ status, output: stdout + stderr }).toEqual({
    status: 0,
    output: expect.stringContaining('erased'),
  });
  expect(await run('verify', '--witness', 'runs/a')).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('checks no hidden value'),
  });
});
