import { crc32, deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { Zip, ZipDeflate } from 'fflate';
import { describe, expect, it } from 'vitest';
import { MAX_FILE_BYTES, MAX_ZIP_ENTRIES } from '#bundle';
import { findBothWays } from '../../../../test/support/find-evidence.js';
import { hiddenBundle } from '../../../../test/support/hidden-scene.js';
import { entriesOf, makeZip } from '../../../../test/support/make-zip.js';
import { edited, scene } from '../../../../test/support/verify-scene.js';
import { findDropped } from './dropped.js';

const { log, bundle, seal } = scene();
const receipt = log.receiptText(seal());
const run = (name = 'run', slash = '/') => [
  ...entriesOf(bundle.files, name + slash),
  { name: `${name}.tlog-proof`, data: receipt },
];
const changed = (name, change) =>
  run().map((entry) => (entry.name === name ? { ...entry, ...change } : entry));
const read = (zip, name = 'a.zip') => findBothWays([[name, zip]], name, { trust: log.trust() });
const holds = (path) => [expect.objectContaining({ path, standing: 'holds', unlisted: [] })];
const META = bundle.files.get('meta.json');

describe('a zip as it is made by', () => {
  it('Explorer: Deflate64, names in the OEM code page, and a capital ending', async () => {
    const oem = run('caf\x82').map((entry) => ({ ...entry, name: Buffer.from(entry.name, 'latin1') }));
    expect(await read(makeZip(oem, { method: 9 }), 'A.ZIP')).toEqual(holds('A.ZIP/café'));
  });

  it('Compress-Archive: backslashes, also at the end of a folder', async () => {
    const zip = makeZip([{ name: 'runs\\', method: 0 }, ...run('runs\\run', '\\')]);
    expect(await read(zip)).toEqual(holds('a.zip/runs/run'));
  });

  it("Finder: data descriptors, decomposed names that are not flagged as UTF-8, and Finder's own files", async () => {
    const name = 'cafe\u0301';
    const folders = [`${name}/`, '__MACOSX/'].map((each) => ({
      name: each,
      method: 0,
      descriptor: false,
      mode: 0o40755,
    }));
    const attributes = run(name).map((entry) => ({
      name: `__MACOSX/${entry.name.replace(/[^/]*$/, '._$&')}`,
      data: 'x',
    }));
    const others = ['.DS_Store', `${name}/.DS_Store`, `${name}/._meta.json`].map((each) => ({
      name: each,
      data: 'x',
    }));
    const zip = makeZip([...folders, ...run(name), ...attributes, ...others], {
      descriptor: true,
      mode: 0o100644,
    });
    expect(await read(zip)).toEqual(holds('a.zip/café'));
  });

  it("GitHub: zip64, with a bundle's files and its receipt at the top", async () => {
    const entries = [...entriesOf(bundle.files), { name: 'receipt.tlog-proof', data: receipt }];
    expect(await read(makeZip(entries, { zip64: true, descriptor: true }))).toEqual(holds('a.zip'));
  });

  it.each([0, 8])('GitHub, of an export: a zip in a zip, by method %i', async (method) => {
    const zip = makeZip([{ name: 'evidence.zip', data: makeZip(run()), method }], { descriptor: true });
    expect(await read(zip)).toEqual(holds('a.zip/evidence.zip/run'));
  });

  it('tar: every name starts with a dot and a slash, and zeros fill the last block', async () => {
    expect(
      await read(Buffer.concat([makeZip([{ name: './', method: 0 }, ...run('./run')]), Buffer.alloc(999)])),
    ).toEqual(holds('a.zip/run'));
  });

  it('fflate, as web pages use it: data descriptors that the directory does not announce', async () => {
    const chunks = [];
    const zip = new Zip((_error, chunk) => chunks.push(chunk));
    for (const { name, data } of run()) {
      const file = new ZipDeflate(name);
      zip.add(file);
      file.push(Buffer.from(data), true);
    }
    zip.end();
    expect(await read(Buffer.concat(chunks))).toEqual(holds('a.zip/run'));
  });

  it.each(['run', './run/'])('Finder, of a folder with a link to its latest run, %s', async (data) => {
    const zip = makeZip([...run('runs/run'), { name: 'runs/latest', data, mode: 0o120777 }]);
    expect(await read(zip)).toEqual(holds('a.zip/runs/run'));
  });

  it('WinZip: a second name in Unicode', async () => {
    const entries = run('\xe0').map(({ name, data }) => ({
      name: Buffer.from(name, 'latin1'),
      unicodeName: name.replace('\xe0', 'р'),
      data,
    }));
    expect(await read(makeZip(entries))).toEqual(holds('a.zip/р'));
  });
});

it('unpacks a match of a length that only Deflate64 has', async () => {
  // One block of fixed codes: a line feed, then code 285 with 16 extra bits for a length of 1003 at distance 1.
  const reversed = (bits) => bits.split('').reverse().join('');
  const extra = reversed((1000).toString(2).padStart(16, '0'));
  const bits = ['1', '10', '00111010', '11000101', extra, '00000', '0000000'].join('');
  const packed = Buffer.from(bits.match(/.{1,8}/g).map((byte) => parseInt(reversed(byte), 2)));
  const hidden = hiddenBundle().without(0, 1, 2, 3);
  const entries = entriesOf(hidden.files, 'run/').filter(({ data }) => data.length > 0);
  const zip = makeZip([
    ...entries,
    { name: 'run/hidden_values.jsonl', data: '\n'.repeat(1004), method: 9, packed },
  ]);
  expect(await findBothWays([['a.zip', zip]], 'a.zip', { unanchored: true })).toMatchObject([
    { standing: 'holds' },
  ]);
});

it('gives a changed bundle the verdict that its folder gets, also under __MACOSX', async () => {
  const files = edited(bundle.files, 'tool_transcript.json', (text) => text.replace('"step":0', '"step": 0'));
  const zip = makeZip([...run(), ...entriesOf(files, '__MACOSX/run/')]);
  expect(await read(zip)).toMatchObject([
    { standing: 'against', code: 'file_changed' },
    { standing: 'holds' },
  ]);
});

describe('could not be read:', () => {
  const whole = makeZip(run());
  const early = Buffer.concat([deflateRawSync(META), makeZip([{ name: 'x' }])]);
  it.each([
    ['a cut-off zip', whole.subarray(0, -30), 'cut short'],
    ['an empty file', Buffer.alloc(0), 'cut short'],
    ['a page of HTML', Buffer.from('<!doctype html>'.repeat(9)), 'no plain zip'],
    ['a bad CRC', makeZip(changed('run/meta.json', { crc: 1 })), 'run/meta.json does not unpack'],
    [
      'a bad CRC of a stored file',
      makeZip(changed('run/meta.json', { crc: 1, method: 0 })),
      'does not unpack',
    ],
    [
      'a bad CRC of the receipt',
      makeZip(changed('run.tlog-proof', { crc: 1 })),
      'run.tlog-proof does not unpack',
    ],
    [
      'a bad CRC of a file that no verdict reads',
      makeZip([...run(), { name: 'x', data: 'x', crc: 1 }]),
      'x does not',
    ],
    [
      'a size that is too small',
      makeZip(changed('run/meta.json', { size: META.length - 1, crc: crc32(META.subarray(0, -1)) })),
      'stated size',
    ],
    ['a size that is too large', makeZip(changed('run/meta.json', { size: META.length + 1 })), 'stated size'],
    [
      'a bomb that says it is small',
      makeZip(changed('run/meta.json', { data: Buffer.alloc(2 ** 24), size: 2 ** 14 })),
      'stated size',
    ],
    ["data after a stream's end", makeZip(changed('run/meta.json', { packed: early })), 'does not unpack'],
    ['two entries with one body', makeZip([...run(), { ...run()[0], offset: 0 }]), 'overlapping'],
    [
      'a header with another name',
      makeZip(changed('run/meta.json', { localName: 'run/beta.json' })),
      'local file header',
    ],
    [
      'an entry that the directory omits',
      makeZip([...run(), { name: 'run/meta.json', unlisted: true }]),
      'does not list',
    ],
    ['a header with other flags', makeZip(changed('run/meta.json', { localFlags: 0x808 })), 'bit flag'],
    ['a descriptor that is not there', makeZip(changed('run/meta.json', { localFlags: 8 })), 'cut short'],
    ['two zips end to end', Buffer.concat([whole, whole]), 'prepended'],
    ['data after its end', Buffer.concat([whole, Buffer.from('x')]), 'appended'],
    ['encryption', makeZip(run(), { flags: 1 }), 'it is encrypted'],
    ['bzip2', makeZip(run(), { method: 12 }), 'otherwise than with Deflate'],
  ])('%s', async (_fault, zip, cause) => {
    expect(await read(zip)).toMatchObject([
      { standing: 'could_not_tell', code: 'unreadable', message: expect.stringContaining(cause) },
    ]);
  });

  it('damaged openings, which are not taken for withheld or false ones', async () => {
    const entries = entriesOf(hiddenBundle().files, 'run/');
    const zip = makeZip([...entries.slice(0, -1), { ...entries.at(-1), crc: 1 }]);
    expect(await findBothWays([['a.zip', zip]], 'a.zip', { unanchored: true })).toMatchObject([
      { code: 'unreadable' },
    ]);
  });

  it('any one changed bit, unless nothing that is unpacked depends on it', async () => {
    const place = fc.record({ at: fc.nat(whole.length - 1), bit: fc.nat(7) });
    const property = fc.asyncProperty(place, async ({ at, bit }) => {
      const zip = Buffer.from(whole);
      zip[at] ^= 1 << bit;
      const [{ standing, code }] = await read(zip);
      if (standing !== 'holds') {
        expect(code).toBe('unreadable');
        return;
      }
      const { bundles } = await findDropped(new Map([['a.zip', new Blob([zip])]]));
      for (const [name, bytes] of bundle.files)
        expect(await bundles[0].open().read(name)).toEqual(new Uint8Array(bytes));
    });
    await fc.assert(property, { seed: 13, numRuns: 150 });
  });
});

it.each([
  ['a link', { name: 'run/link', data: '/etc', mode: 0o120777 }, 'is a link'],
  ['a link that only looks as if it led to a run', { name: 'x', data: '/run', mode: 0o120777 }, 'is a link'],
  ['a link that climbs out', { name: 'x', data: '../run', mode: 0o120777 }, 'is a link'],
  ['a link to a file', { name: 'x', data: 'run/meta.json', mode: 0o120777 }, 'is a link'],
  ['a link that is named as evidence', { name: 'x.tlog-proof', data: 'run', mode: 0o120777 }, 'is a link'],
  ['a path that climbs out', { name: 'run/../../x' }, 'outside its folder'],
  ['one that does so on Windows', { name: '..\\x' }, 'outside its folder'],
  ['an absolute path', { name: '/x' }, 'outside its folder'],
  ['a drive', { name: 'C:x' }, 'outside its folder'],
  ['a NUL', { name: 'run/meta.json\0.txt' }, 'outside its folder'],
  ['a name twice', { name: 'run/meta.json' }, 'two entries named run/meta.json'],
  ['a name in two spellings', { name: './run\\meta.json' }, 'two entries named'],
  ['a name in two cases', { name: 'run/META.json' }, 'one name'],
  ['a folder in two cases', { name: 'RUN/x' }, 'one name'],
  ['a name with a closing dot', { name: 'run/meta.json.' }, 'one name'],
  ["a file's stream", { name: 'run/meta.json::$DATA' }, 'one name'],
  ['a file that is a folder too', { name: 'run/meta.json/x' }, 'one name'],
  ['a folder with content', { name: 'x', data: 'x', mode: 0o40755 }, 'both a file and a folder'],
  ['a second name', { name: 'run/meta.json', unicodeName: 'notes.txt' }, 'a second name'],
  ['a second name for a folder', { name: 'run/meta.json', unicodeName: 'ü/meta.json' }, 'one name'],
])('refuses a zip with %s', async (_fault, entry, cause) => {
  expect(await read(makeZip([...run(), entry]))).toMatchObject([
    { path: 'a.zip', standing: 'against', code: 'unsafe_path', message: expect.stringContaining(cause) },
  ]);
});

describe('limits', () => {
  const nested = (depth) =>
    depth === 1 ? makeZip(run()) : makeZip([{ name: 'a.zip', data: nested(depth - 1) }]);
  const large = Array.from({ length: 65 }, (_, i) => ({ name: `${i}`, size: MAX_FILE_BYTES }));

  it.each([
    ['entries', makeZip(run(), { count: MAX_ZIP_ENTRIES + 1 }), 'more than 300000 files'],
    ['one file', makeZip([...run(), { name: 'x', size: MAX_FILE_BYTES + 1 }]), '256 MiB'],
    ['the total', makeZip([...run(), ...large]), '16 GiB'],
    ['nesting', nested(4), 'more than 3 zips deep'],
    ['compressed zips inside', makeZip([{ name: 'b.zip', size: 2 ** 30 + 1 }]), '1 GiB'],
    ['a path', makeZip([{ name: `${'a/'.repeat(64)}a` }]), '64 parts'],
  ])('refuse too much of %s', async (_limit, zip, cause) => {
    expect(await read(zip)).toMatchObject([
      { path: 'a.zip', code: 'too_large', message: expect.stringContaining(cause) },
    ]);
  });

  it('allow three zips, one in another', async () => {
    expect(await read(nested(3))).toEqual(holds('a.zip/a.zip/a.zip/run'));
  });

  it('leave most of a large zip unread', async () => {
    const zip = new Blob([
      makeZip([{ name: 'video', data: Buffer.alloc(65 * 2 ** 20), method: 0 }, ...run()]),
    ]);
    let read = 0;
    const slice = (start, end) => ((read += end - start), zip.slice(start, end));
    const { bundles } = await findDropped(new Map([['a.zip', { size: zip.size, slice }]]));
    expect(bundles).toMatchObject([{ path: 'a.zip/run', receipt: { text: receipt } }]);
    expect(read).toBeLessThan(2 ** 20);
  });
});

it('reports a damaged zip inside a zip beside the bundles that could be read', async () => {
  expect(await read(makeZip([...run(), { name: 'more.zip', data: 'PK' }]))).toMatchObject([
    { path: 'a.zip/more.zip', code: 'unreadable' },
    { path: 'a.zip/run', standing: 'holds' },
  ]);
});
