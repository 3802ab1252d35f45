// Shows that docs/reference/bundles.md is enough to write a verifier from: verify_bundle.py follows that page.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { startRun } from '#recorder';
import { recordApprovalRun } from '../support/approval-run.js';
import { filesWithOpenings, hiddenVectors } from '../support/hidden-vectors.js';
import { REFUND_POLICY, REFUND_RUN } from '../support/refund-run.js';
import { editedFiles, vectors } from '../support/root-vectors.js';
import { FORGED_SCRIPTS, SOUND_SCRIPTS, writeScriptedBundle } from '../support/scripted-run.js';
import { describeShared, sharedPath } from '../support/shared.js';
import { temporaryFolder } from '../support/temporary-folder.js';

function python(args, input = '') {
  const options = { cwd: import.meta.dirname, input, encoding: 'utf8' } as const;
  const { error, status, stdout, stderr } = spawnSync('python3', ['-B', ...args], options);
  if (error) throw new Error('These tests need python3, version 3.9 or later.', { cause: error });
  expect(stderr).toBe('');
  const lines = stdout.trimEnd().split('\n');
  return { status, results: lines.map((line) => JSON.parse(line)) };
}

function verifyInPython(folders) {
  const { status, results } = python(['verify_bundle.py', ...folders]);
  expect(results).toHaveLength(folders.length);
  expect(status).toBe(results.some(({ problems }) => problems.length > 0) ? 1 : 0);
  return results;
}

/** Holdfast's verdict, in the form that the Python verifier prints. */
function verifyInHoldfast(folder) {
  return inspectBundle(folderFiles(folder)).then(
    ({ root, findings, events, stateAt, manifestHash = null }) => ({
      root,
      problems: [...new Set(findings.filter(({ scope }) => scope !== 'note').map(({ code }) => code))].sort(
        (a, b) => (a < b ? -1 : 1),
      ),
      chain: Array.from({ length: events + 1 }, (_, count) => stateAt(count)),
      manifestHash,
    }),
    ({ code }) => ({ root: null, problems: [code] }),
  );
}

function folderOf(files) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries<string>(files)) writeFileSync(join(folder, name), text);
  return folder;
}

it('writes and refuses JSON as the vectors do', () => {
  const script = `
import json, sys
from verify_bundle import NoRoot, canonical, parse_json
for text in json.load(sys.stdin.buffer):
    try:
        print(json.dumps(canonical(parse_json(text.encode())).decode()))
    except NoRoot:
        print("null")`;
  const { results } = python(['-c', script], JSON.stringify(vectors.json.map(({ input }) => input)));
  expect(results).toEqual(vectors.json.map(({ canonical }) => canonical));
});

it("finds the chains and hashes of the vectors' bundles", () => {
  expect(verifyInPython(vectors.bundles.map(({ files }) => folderOf(files)))).toEqual(
    vectors.bundles.map(({ root, chain, manifestHash }) => ({ root, chain, manifestHash, problems: [] })),
  );
});

it("finds the roots and problems of the vectors' edits", () => {
  const results = verifyInPython(vectors.edits.map((edit) => folderOf(editedFiles(edit))));
  expect(
    vectors.edits.map((edit, i) => ({ ...edit, root: results[i].root, problems: results[i].problems })),
  ).toEqual(vectors.edits);
});

it("judges the vectors' openings", () => {
  const { openings, bundle } = hiddenVectors;
  const results = verifyInPython(openings.map(({ text }) => folderOf(filesWithOpenings(text))));
  expect(results).toMatchObject(openings.map(({ problems }) => ({ root: bundle.root, problems })));
});

it('agrees with Holdfast on the example bundle', async () => {
  expect(verifyInPython([REFUND_RUN])).toEqual([{ ...(await verifyInHoldfast(REFUND_RUN)), problems: [] }]);
});

it('agrees with Holdfast on start and approval steps', async () => {
  const sound = Object.values(SOUND_SCRIPTS);
  const scripts = [...sound, ...FORGED_SCRIPTS.map(([, script]) => script)];
  const folders = scripts.map((script) => writeScriptedBundle(temporaryFolder(), script).folder);
  const results = verifyInPython(folders);
  expect(results.map(({ problems }) => problems)).toEqual(
    scripts.map((_, i) => (i < sound.length ? [] : ['recorder_step_mismatch'])),
  );
  expect(results).toEqual(await Promise.all(folders.map(verifyInHoldfast)));
});

it.each(['meta.json/', 'gone/../meta.json'])('like the file system, finds nothing at %s', async (path) => {
  const edit = { bundle: 'empty', file: 'witness_manifest.json', find: '_json":"meta.json"' };
  const folder = folderOf(editedFiles({ ...edit, replace: `_json":"${path}"` }));
  const missing = { root: null, problems: ['missing_file'] };
  expect([...verifyInPython([folder]), await verifyInHoldfast(folder)]).toEqual([missing, missing]);
});

it('finds the root and manifest hash that the recorder sealed', async () => {
  const out = join(temporaryFolder(), 'run');
  const run = await startRun({ out, log: false, policy: REFUND_POLICY });
  const tools = run.wrap({
    // Long enough for an uneven tree of BLAKE3 chunks.
    'Orders.Read': async () => ({ text: 'Größe 𝄞\n'.repeat(500), at: new Date(0), id: 2n ** 64n - 1n }),
    'payments.refund': async () => Promise.reject(new Error('declined')),
  });
  await tools['Orders.Read']({ order: 4711 });
  await expect(tools['payments.refund']({ euros: 19.99 })).rejects.toThrow('declined');
  await expect(tools['payments.refund']({ euros: 19.99 })).rejects.toThrow('second refund');
  const { root, manifestHash } = await run.seal();
  expect(verifyInPython([out])).toMatchObject([{ root, manifestHash, problems: [] }]);
});

it('accepts the start and approval steps that the recorder writes', async () => {
  const { folder, root, manifestHash } = await recordApprovalRun({});
  expect(verifyInPython([folder])).toMatchObject([{ root, manifestHash, problems: [] }]);
});

describeShared("the Rust Cogitator's bundles", () => {
  const read = (name) => JSON.parse(readFileSync(sharedPath('bundles', name), 'utf8'));

  function patched({ base, file, find, replace }) {
    const folder = sharedPath('bundles', base);
    const files = Object.fromEntries(
      readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]),
    );
    return folderOf({ ...files, [file]: files[file].replace(find, () => replace) });
  }

  it("have Cogitator's roots and Holdfast's problems, edited or not", async () => {
    const cases = [
      ...Object.entries<object>(read('expected.json').bundles).map(([name, bundle]) => ({
        ...bundle,
        name,
        folder: sharedPath('bundles', name),
      })),
      ...read('patches.json').patches.map((patch) => ({ ...patch, folder: patched(patch) })),
    ];
    expect(cases.length).toBeGreaterThan(50);
    const results = verifyInPython(cases.map(({ folder }) => folder));
    for (const [i, { name, folder, computed_root: root }] of cases.entries()) {
      expect.soft(results[i].root, name).toBe(root);
      expect.soft(results[i], name).toEqual(await verifyInHoldfast(folder));
    }
  });
});
