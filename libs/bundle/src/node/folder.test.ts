import { execFileSync } from 'node:child_process';
import {
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { makeBundle } from '../../../../test/support/make-bundle.js';
import { temporaryFolder } from '../../../../test/support/temporary-folder.js';
import { canonicalJson, inspectBundle, MAX_BUNDLE_ENTRIES, MAX_FILE_BYTES } from '../index.js';
import { findBundles, folderFiles } from './index.js';

let top, folder, meta;
const inspect = () => inspectBundle(folderFiles(folder));
const expectRefusal = (result, code, cause) =>
  expect(result).rejects.toMatchObject({ code, message: expect.stringContaining(cause) });

beforeEach(() => {
  top = temporaryFolder();
  ({ folder } = makeBundle(join(top, 'run')));
  meta = join(folder, 'meta.json');
});

describe('a folder on disk', () => {
  it('is read through a link to it, and left as it was', async () => {
    const before = readdirSync(folder);
    symlinkSync(folder, join(top, 'latest'));
    expect((await inspectBundle(folderFiles(join(top, 'latest')))).intact).toBe(true);
    expect(readdirSync(folder)).toEqual(before);
  });

  it('may link to its own files', async () => {
    mkdirSync(join(folder, 'sub'));
    renameSync(meta, join(folder, 'sub/meta.json'));
    symlinkSync('sub/meta.json', meta);
    expect((await inspect()).findings).toEqual([]);
  });

  it("may not link out, not even to a folder whose name starts with the bundle's", async () => {
    makeBundle(`${folder}-2`);
    rmSync(meta);
    symlinkSync('../run-2/meta.json', meta);
    await expectRefusal(inspect(), 'unsafe_path', 'meta.json leads outside');
  });

  it('is not left through a link swapped in after the path was resolved', async () => {
    const files = folderFiles(folder);
    const path = await files.resolve('meta.json');
    renameSync(meta, join(top, 'outside.json'));
    symlinkSync('../outside.json', meta);
    await expectRefusal(files.read(path), 'unsafe_path', 'leads outside');
  });

  it.each([
    ['a FIFO', () => execFileSync('mkfifo', [meta])],
    ['a folder', () => mkdirSync(meta)],
    ['a link that leads to no file', () => symlinkSync('meta.json', meta)],
    [
      'a device or socket',
      () => {
        const server = createServer();
        onTestFinished(() => void server.close());
        return new Promise((resolve) => server.listen(meta, resolve));
      },
    ],
  ])('refuses %s in place of a file', async (kind, make) => {
    rmSync(meta);
    await Promise.resolve(make());
    await expectRefusal(inspect(), 'unsafe_path', `meta.json is ${kind}`);
  });

  it('refuses a huge file', async () => {
    truncateSync(meta, MAX_FILE_BYTES + 1);
    await expectRefusal(inspect(), 'too_large', '256 MiB');
  });

  it('refuses a huge listing', async () => {
    for (let i = 0; i < MAX_BUNDLE_ENTRIES; i++) writeFileSync(join(folder, `${i}`), '');
    await expectRefusal(inspect(), 'too_large', 'more than 10000 files');
  });

  it('names unlisted links and FIFOs without opening them', async () => {
    symlinkSync(top, join(folder, 'link'));
    execFileSync('mkfifo', [join(folder, 'pipe')]);
    expect((await inspect()).findings.map(({ file }) => file)).toEqual(['link', 'pipe']);
  });
});

describe('a trace bundle', () => {
  const line = (step) =>
    `${canonicalJson({ schema_version: 3, run_id: 0, case_id: 'c', step, role: 'system', content: '', entropy_bits: 0, rng_calls: 0 })}\r\n\n`;
  const writeTrace = (...steps) => writeFileSync(join(folder, 'trace.jsonl'), steps.map(line).join(''));

  beforeEach(() => {
    for (const name of readdirSync(folder)) if (name !== 'meta.json') rmSync(join(folder, name));
  });

  it('fails without its root file, and with agent files that nothing verifies', async () => {
    writeTrace(0, 1);
    const { root, ...result } = await inspect();
    expect(result).toMatchObject({ kind: 'trace', events: 2, findings: [{ code: 'missing_file' }] });
    writeFileSync(join(folder, 'witness_root.txt'), root);
    expect((await inspect()).intact).toBe(true);
    writeFileSync(join(folder, 'agent_trace.json'), '[]');
    expect((await inspect()).findings).toMatchObject([{ code: 'decoy_file' }]);
  });

  it('names the line that is out of order', async () => {
    writeTrace(0, 1, 1);
    await expectRefusal(inspect(), 'inconsistent_run', 'trace.jsonl: line 5');
  });
});

describe('finding bundles', () => {
  it('gives a bundle itself', async () => {
    expect(await findBundles(folder)).toEqual([folder]);
  });

  it('gives those beneath a folder, one without its manifest too, and follows no loop', async () => {
    const gutted = makeBundle(join(top, 'may/gutted')).folder;
    rmSync(join(gutted, 'witness_manifest.json'));
    writeFileSync(`${folder}.tlog-proof`, '');
    symlinkSync(top, join(top, 'loop'));
    expect(await findBundles(top)).toEqual([gutted, folder]);
    await expectRefusal(inspectBundle(folderFiles(gutted)), 'missing_file', 'witness_manifest.json');
  });

  it('says so when there is none', async () => {
    mkdirSync(join(top, 'empty'));
    await expectRefusal(findBundles(join(top, 'empty')), 'not_a_bundle', 'no Cogitator bundle');
    await expectRefusal(findBundles(meta), 'not_a_bundle', 'is a file');
    await expectRefusal(findBundles(join(top, 'typo')), 'not_found', 'does not exist');
  });
});
