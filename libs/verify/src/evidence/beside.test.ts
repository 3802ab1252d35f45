import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { BundleError, memoryFiles } from '#bundle';
import { DiskFolder, folderFiles } from '#bundle/node';
import { findBothWays, under, viaParent } from '../../../../test/support/find-evidence.js';
import { erasureBundle, hiddenBundle } from '../../../../test/support/hidden-scene.js';
import { writeFiles } from '../../../../test/support/log-files.js';
import { buildBundle } from '../../../../test/support/make-bundle.js';
import { entriesOf, makeZip } from '../../../../test/support/make-zip.js';
import { MemoryLog } from '../../../../test/support/memory-log.js';
import { temporaryFolder } from '../../../../test/support/temporary-folder.js';
import { BesideFinder } from './beside.js';
import { findDropped } from './dropped.js';

const log = new MemoryLog();
const sealed = (bundle, run?) => ({
  ...bundle,
  receipt: log.receiptText(
    log.append({ recorder: 'ci', run, root: bundle.root, manifest: bundle.manifestHash }),
  ),
});
const [a, b] = [1, 2].map((seed) => sealed(buildBundle({ seed })));
const options = { trust: log.trust() };
const drop = (files) => findDropped(new Map(files.map(([name, bytes]) => [name, new Blob([bytes])])));

/** In a folder, in a drop and in a zip, which must all agree. */
async function find(...files) {
  const inFolder = await findBothWays(
    files.map(([name, bytes]) => [`x/${name}`, bytes]),
    'x',
    options,
  );
  const inZip = await findBothWays([['x.zip', makeZip(entriesOf(files))]], 'x.zip', options);
  const facts = (all) => all.map(({ message: _message, ...rest }) => rest);
  expect(facts(JSON.parse(JSON.stringify(inZip).replaceAll('x.zip/', 'x/')))).toEqual(facts(inFolder));
  return inFolder;
}

describe('a receipt', () => {
  it.each([
    'a.tlog-proof',
    'a.TLOG-PROOF',
    'a.tlog-proof.txt',
    'a (1).tlog-proof',
    `${a.root}.tlog-proof`,
    `${a.root} (1).tlog-proof`,
    `${a.root}(2).tlog-proof`,
    `${a.root}.tlog-proof (1).txt`,
    'receipts/any name.tlog-proof',
  ])('is found as %s', async (name) => {
    expect(await find(...under('a/', a), [name, a.receipt])).toMatchObject([
      { receipt: `x/${name}`, standing: 'holds' },
    ]);
  });

  it("is the one with the folder's name before the root's, and counts whatever it says", async () => {
    const found = await find(
      ...under('a/', a),
      ['a.tlog-proof', b.receipt],
      [`${a.root}.tlog-proof`, a.receipt],
    );
    expect(found).toMatchObject([{ standing: 'against', code: 'root_mismatch' }]);
  });

  it('is the latest download of several', async () => {
    const names = ['', ' (2)', ' (10)'].map((copy) => [`${a.root}${copy}.tlog-proof`, a.receipt]);
    expect(await find(...under('a/', a), ...names)).toMatchObject([{ receipt: `x/${names[2][0]}` }]);
  });

  it.each([
    'b.tlog-proof',
    'a.tlog-proof.txt',
    'a (1).tlog-proof',
    `${b.root}.tlog-proof`,
    `${a.root}.tlog-proof`,
  ])('of another bundle is not held against this one as %s', async (name) => {
    expect(await find(...under('a/', a), [name, b.receipt])).toMatchObject([{ code: 'no_receipt' }]);
  });

  it('of the same root and other files is left to its own bundle', async () => {
    const twin = buildBundle({ seed: 1, agent: 'another' });
    expect(twin.root).toBe(a.root);
    const files = [...under('a/', a), ...under('twin/', twin), [`${a.root}.tlog-proof`, a.receipt]];
    expect(await find(...files)).toMatchObject([{ standing: 'holds' }, { code: 'no_receipt' }]);
    expect((await drop(files)).passedOver).toEqual([{ kind: 'other_files', path: `${a.root}.tlog-proof` }]);
  });

  it("that has the root's name and is cut short is reported as that", async () => {
    const found = await find(...under('a/', a), [`${a.root}.tlog-proof`, a.receipt.slice(0, 60)]);
    expect(found).toMatchObject([{ standing: 'could_not_tell', receipt: `x/${a.root}.tlog-proof` }]);
  });

  it('may lie beside the zip', async () => {
    const files = [
      ['a.zip', makeZip(entriesOf(a.files, 'a/'))],
      [`${a.root}.tlog-proof`, a.receipt],
    ];
    expect(await findBothWays(files, 'a.zip', options)).toMatchObject([{ standing: 'holds' }]);
  });
});

it('finds erasures by their number, each with its receipt, and lists them as bundles too', async () => {
  const run = hiddenBundle();
  const erasures = [2, 10].flatMap((n, place) => {
    const erasure = sealed(erasureBundle(run, [place]), `r.erasure-${n}`);
    return [...under(`r.erasure-${n}/`, erasure), [`r.erasure-${n}.tlog-proof`, erasure.receipt]];
  });
  const files = [
    ...under('r/', run.without(0, 1, 2)),
    ['r.tlog-proof', sealed(run, 'r').receipt],
    ...erasures,
  ];
  expect(await find(...files, ['r.tlog-proof-marks', ''])).toMatchObject([
    { path: 'x/r', marks: 'x/r.tlog-proof-marks', values: { shown: 1, withheld: 1, erased: 2 } },
    { path: 'x/r.erasure-10', standing: 'holds' },
    { path: 'x/r.erasure-2', standing: 'holds' },
  ]);
  expect((await drop(files)).bundles[0].erasures.map(({ path }) => path)).toEqual([
    'r.erasure-2',
    'r.erasure-10',
  ]);
});

it('takes the outermost folder as the bundle, and one that has lost most of its files', async () => {
  const found = await find(
    ...under('a/', a),
    ['a/old/trace.jsonl', ''],
    ['b/witness_root.txt', b.root],
    ['notes', ''],
  );
  expect(found).toMatchObject([{ unlisted: ['old/trace.jsonl'] }, { path: 'x/b', code: 'missing_file' }]);
});

describe('a drop', () => {
  const zip = makeZip(entriesOf(b.files, 'b/'));
  const paths = async (files) => (await drop(files)).bundles.map(({ path }) => path);

  it('has each zip at its top read, even with no ending or among loose files', async () => {
    expect(await paths([...under('a/', a), ['b.zip', zip], ['artifact', zip]])).toEqual([
      'a',
      'b.zip/b',
      'artifact/b',
    ]);
    expect(await paths([...under('', a), ['b.zip', zip]])).toEqual(['loose files', 'b.zip/b']);
  });

  it('has the zips in a folder read if it has no other bundle, and named if it has', async () => {
    expect(await paths([['x/b.zip', zip]])).toEqual(['x/b.zip/b']);
    expect(await paths([['x/b.zip', zip], ...under('y/a/', a)])).toEqual(['x/b.zip/b', 'y/a']);
    expect(await drop([['x/b.zip', zip], ...under('x/a/', a), ['x/open/journal.jsonl', '']])).toMatchObject({
      bundles: [{ path: 'x/a' }],
      passedOver: [
        { kind: 'unsealed', path: 'x/open' },
        { kind: 'zip', path: 'x/b.zip' },
      ],
    });
  });

  it('of a receipt alone gives that', async () => {
    expect(await drop([['r.tlog-proof', a.receipt]])).toMatchObject({
      bundles: [],
      strayReceipts: [{ text: a.receipt }],
    });
  });
});

it("lets a manifest's path leave the folder only to come back by its name", async () => {
  const { files } = viaParent(a, 'a');
  const verdicts = async (entries, start) =>
    (await findBothWays(entries, start, { unanchored: true })).map(({ code }) => code);
  const zip = (name, prefix) => verdicts([[name, makeZip(entriesOf(files, prefix))]], name);
  expect(await verdicts([...under('x/a/', { files }), ...under('x/b/', { files })], 'x')).toEqual([
    undefined,
    'unsafe_path',
  ]);
  expect([await zip('x.zip', 'a/'), await zip('a.zip', '')]).toEqual([[undefined], [undefined]]);
  expect([await zip('a.zip', 'b/'), await zip('x.zip', '')]).toEqual([['unsafe_path'], ['unsafe_path']]);
});

describe('the folder around a bundle', () => {
  /** The erasures that are found, and how often that folder was listed. */
  async function findIn(files, options, list?) {
    const top = temporaryFolder();
    writeFiles(top, new Map([...under('a/', a), ['a.tlog-proof', a.receipt], ...files]));
    const spy = vi.spyOn(DiskFolder.prototype, 'list');
    if (list) spy.mockImplementation(list);
    try {
      const { bundles } = await new BesideFinder(options).find([{ folder: new DiskFolder(join(top, 'a')) }]);
      return [bundles[0].erasures?.map(({ segments }) => segments.at(-1)), spy.mock.calls.length];
    } finally {
      spy.mockRestore();
    }
  }
  const erasures = (...numbers) => numbers.flatMap((n) => under(`a.erasure-${n}/`, b));

  it('need not be listed where the receipt has its usual name', async () => {
    expect(await findIn([], { needsFirstErasure: true })).toEqual([undefined, 0]);
    expect(await findIn(erasures(1, 3), { needsFirstErasure: true })).toEqual([
      ['a.erasure-1', 'a.erasure-3'],
      1,
    ]);
  });

  it('still yields erasures if it cannot be listed', async () => {
    const refuse = () => {
      throw new BundleError('unreadable', 'EACCES');
    };
    expect(await findIn(erasures(1, 2), {}, refuse)).toEqual([['a.erasure-1', 'a.erasure-2'], 1]);
  });
});

it('resolves and reads a path in memory as on disk', async () => {
  const files = new Map(['meta.json', 'sub/a'].map((name) => [name, Buffer.from(name)]));
  const folder = join(temporaryFolder(), 'run');
  writeFiles(folder, files);
  const outcome = async (bundle, path) => {
    try {
      const resolved = await bundle.resolve(path);
      return resolved && [resolved, Buffer.from(await bundle.read(resolved)).toString()];
    } catch ({ code, message }) {
      return { code, message };
    }
  };
  const parts = ['', '.', '..', 'meta.json', 'sub', 'a', 'nothing', 'run'];
  const longer = (paths) => paths.flatMap((path) => parts.map((part) => `${path}/${part}`));
  for (const path of [...parts, ...longer(parts), ...longer(longer(parts))])
    expect(await outcome(memoryFiles(files, ['run']), path), path).toEqual(
      await outcome(folderFiles(folder), path),
    );
  expect(await outcome(memoryFiles(files), 'sub/../meta.json')).toEqual(['meta.json', 'meta.json']);
  expect(await outcome(memoryFiles(files), 'nothing/../meta.json')).toBeUndefined();
});
