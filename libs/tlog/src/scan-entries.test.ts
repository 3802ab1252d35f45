import { expect, it } from 'vitest';
import { logFilesOf, pad, staticFiles } from '../../../test/support/log-files.ts';
import { MemoryLog } from '../../../test/support/memory-log.ts';
import { openTree } from './log-files.js';
import { scanEntries } from './scan-entries.js';

const log = pad(new MemoryLog(), 600);

async function scan(map, options = {}, size = log.size) {
  const files = logFilesOf(map);
  const bundles = [];
  for await (const bundle of scanEntries(files, await openTree(files, log.head(size)), options))
    bundles.push(bundle);
  return { bundles, reads: files.reads };
}

function flipped(path, at) {
  const files = staticFiles(log);
  files.get(path)[at] ^= 1;
  return files;
}

it('yields each bundle with its leaves and tile, without fetching full level-0 tiles', async () => {
  const { bundles, reads } = await scan(staticFiles(log));
  expect(bundles.flatMap(({ leaves }) => leaves)).toEqual(log.leaves);
  expect(bundles.map(({ tile }) => tile.bytes())).toEqual(bundles.map(({ id }) => log.tile(id)));
  expect(reads.filter((path) => path.startsWith('tile/0'))).toEqual(['tile/0/002.p/88']);
});

it.each([
  [{ start: 255, end: 257 }, [0, 256]],
  [{ start: 256, end: 512 }, [256]],
  [{ start: 300, end: 300 }, []],
])('reads only the bundles of %o', async (range, firsts) => {
  expect((await scan(staticFiles(log), range)).bundles.map(({ firstIndex }) => firstIndex)).toEqual(firsts);
});

it('falls back to full tiles once the partial ones are gone', async () => {
  const files = staticFiles(log).set('tile/1/000.p/1', log.tile('tile/1/000.p/1'));
  const { bundles } = await scan(files, { checkTiles: true }, 300);
  expect(bundles[1].bytes).toEqual(log.tile('tile/entries/001.p/44'));
});

it.each([
  ['tile/entries/001', 259],
  ['tile/entries/002.p/88', 515],
])('names the entry that was changed in %s', async (path, index) => {
  const files = flipped(path, 3 * (log.leaves[0].length + 2) + 9);
  await expect(scan(files)).rejects.toMatchObject({ code: 'bad_tile', index });
});

it('notices a false level-0 tile when asked to', async () => {
  const scanned = scan(flipped('tile/0/001', 5), { checkTiles: true });
  await expect(scanned).rejects.toMatchObject({ code: 'bad_tile', tile: { level: 0, index: 1 } });
});

it('tells an absent bundle from a false one', async () => {
  const files = staticFiles(log);
  files.delete('tile/entries/001');
  await expect(scan(files)).rejects.toMatchObject({ code: 'missing_tile' });
});
