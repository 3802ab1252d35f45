import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { copyEmptyDatabase } from '../support/empty-database.js';
import { openDatabase, scratchFolder } from '../support/open-database.js';
import { builtModule, startScript } from '../support/script-process.js';

const opening = (dataFolder) => `
  import { Database } from ${builtModule('storage/database.js')};
  const database = await Database.open({ dataFolder: ${JSON.stringify(dataFolder)} });`;

it('keeps every acknowledged commit, and no half of one, through kill -9', async () => {
  const dataFolder = copyEmptyDatabase(scratchFolder());
  const acknowledged = [];
  for (let round = 0; round < 2; round++) {
    const writer = startScript(`${opening(dataFolder)}
      await database.control.query('CREATE TABLE IF NOT EXISTS pairs (id int)');
      for (let id = ${round * 1e6}; ; id++) {
        await database.writer.transaction(async (tx) => {
          for (const half of [1, 2]) await tx.query('INSERT INTO pairs VALUES ($1)', [id]);
        });
        if (id % 100 === 50) await database.control.query('CHECKPOINT');
        console.log(id);
      }`);
    await vi.waitUntil(() => writer.lines.length > 120, 200_000);
    await writer.kill();
    acknowledged.push(...writer.lines.map(Number));
  }
  const database = await openDatabase({ dataFolder });
  const rows = await database.readers.query('SELECT id, count(*) FROM pairs GROUP BY id');
  expect(rows.map(({ id }) => id)).toEqual(expect.arrayContaining(acknowledged));
  expect(rows.filter(({ count }) => count !== 2)).toEqual([]);
});

it('starts afresh after a first start was killed half-way', async () => {
  const dataFolder = scratchFolder();
  const draft = join(dataFolder, 'database.new');
  const first = startScript(opening(dataFolder));
  await vi.waitUntil(() => existsSync(draft) && readdirSync(draft).length > 0, {
    timeout: 200_000,
    interval: 5,
  });
  await first.kill();
  expect(readdirSync(dataFolder)).toEqual(['database.new']);
  const database = await openDatabase({ dataFolder, firstStart: true });
  expect(await database.writer.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  expect(readdirSync(dataFolder)).toEqual(['database']);
});

it('lets the process end with its own status once closed', async () => {
  const script = startScript(`process.exitCode = 7; ${opening(copyEmptyDatabase(scratchFolder()))}
    await database.writer.query('SELECT 1 / 0').catch(() => {});
    await database.close();`);
  expect(await script.exited).toBe(7);
});
