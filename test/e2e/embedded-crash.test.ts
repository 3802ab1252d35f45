import { readdirSync } from 'node:fs';
import { expect, it, vi } from 'vitest';
import { openDatabase, scratchFolder } from '../support/open-database.js';
import { builtModule, startScript } from '../support/script-process.js';

const opening = (dataFolder) => `
  import { Database } from ${builtModule('storage/database.js')};
  const database = await Database.open({ dataFolder: ${JSON.stringify(dataFolder)} });`;

it('keeps every acknowledged commit, and no half of one, through kill -9', async () => {
  const dataFolder = scratchFolder();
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

it.each(['writeSync', 'fsyncSync'])('starts afresh after a first start was killed at a %s', async (call) => {
  const dataFolder = scratchFolder();
  const first = startScript(`import fs from 'node:fs';
    const original = fs.${call};
    let calls = 0;
    fs.${call} = (...args) => (++calls < 100 ? original(...args) : process.kill(process.pid, 'SIGKILL'));
    ${opening(dataFolder)}`);
  await first.exited;
  expect(readdirSync(dataFolder)).toEqual(['database.new']);
  const database = await openDatabase({ dataFolder });
  expect(await database.writer.query('SELECT 1 AS n')).toEqual([{ n: 1 }]);
  expect(readdirSync(dataFolder)).toEqual(['database']);
});

it('lets the process end with its own status once closed', async () => {
  const script = startScript(`process.exitCode = 7; ${opening(scratchFolder())}
    await database.writer.query('SELECT 1 / 0').catch(() => {});
    await database.close();`);
  expect(await script.exited).toBe(7);
});
