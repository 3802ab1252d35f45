import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { lockDataFolder } from '#service';
import { scratchFolder } from '../support/open-database.js';
import { builtModule, startScript } from '../support/script-process.js';

it.each([
  ['short', 'data'],
  ['long', join('é'.repeat(100), 'with spaces '.repeat(15), 'data')],
])('keeps others out of a folder with a %s path until its holder is killed', async (_, name) => {
  const folder = join(scratchFolder(), name);
  const holder = startScript(`
    import { lockDataFolder } from ${builtModule('../../../libs/service/src/folder-lock.js')};
    await lockDataFolder(${JSON.stringify(folder)});
    console.log('locked');
    setInterval(() => {}, 1000);`);
  await vi.waitUntil(() => holder.lines.length > 0, 30_000);
  await expect(lockDataFolder(folder)).rejects.toThrow(`${folder} is in use by another Holdfast process`);
  holder.child.kill('SIGSTOP');
  await expect(lockDataFolder(folder)).rejects.toMatchObject({ code: 'data_folder_locked', exitStatus: 2 });
  await holder.kill();
  await (await lockDataFolder(folder)).release();
  expect(readdirSync(folder)).toEqual([]);
});

it('goes to one of several that ask at once', async () => {
  const folder = scratchFolder();
  const results = await Promise.allSettled([1, 2, 3, 4].map(() => lockDataFolder(folder)));
  const winners = results.filter(({ status }) => status === 'fulfilled');
  expect(winners).toHaveLength(1);
  await winners[0].value.release();
});

it('says so when the folder is a file', async () => {
  const file = join(scratchFolder(), 'file');
  writeFileSync(file, '');
  await expect(lockDataFolder(file)).rejects.toMatchObject({ code: 'data_folder_unusable' });
});
