import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { queryOnce } from '../support/postgres.js';
import { testDatabaseUrl } from '../support/test-database.js';
import {
  expectEventually,
  flipBit,
  readiness,
  startSecond,
  startWatched,
  submit,
  tampering,
} from '../support/watched-log.js';

const RARELY = { env: { HOLDFAST_SELF_AUDIT_INTERVAL: '86400' } };
const progress = async (url) =>
  (await queryOnce(url, 'SELECT next_index::int, size::int, passes::int, wanted FROM self_audit'))[0];
const idle = async (url) => {
  const { next_index, size, wanted } = await progress(url);
  return next_index === size && !wanted;
};
const text = async (log, path) => (await fetch(log.url + path)).text();

it('names each kind of damage, although the tiles are cached, and stays halted until the last is repaired', async () => {
  const url = await testDatabaseUrl();
  const log = await startWatched(url);
  await submit(log, 1000);
  await submit(log, 600);
  const stored = async () =>
    (await queryOnce(url, 'SELECT cause FROM damage ORDER BY block')).map(({ cause }) => cause);
  const flips = [
    flipBit('entries', 'root', 'idx = 7'),
    flipBit('tiles', 'hashes', 'idx = 1'),
    flipBit('tiles', 'hash', 'idx = 2'),
    tampering('UPDATE entries SET root_key = root_key # 1 WHERE idx = 800'),
    tampering('UPDATE entries SET manifest_key = manifest_key # 1 WHERE idx = 1100'),
    flipBit('entries', 'manifest', 'idx = 1599'),
  ].join(';');
  const lose =
    'CREATE TABLE lost AS SELECT * FROM entries WHERE idx = 1300; DELETE FROM entries WHERE idx = 1300';
  await queryOnce(url, `${flips}; ${tampering(lose)}`);
  await expectEventually(stored).toEqual([
    'entry 7 is not the one in the tree',
    'tile/0/001 does not hash to the tree of size 1600',
    "the hash column of tile/0/002 is not that tile's hash",
    expect.stringMatching(/^entry 800 has the wrong look-up keys/),
    expect.stringMatching(/^entry 1100 has the wrong look-up keys/),
    'entry 1300 is missing',
    'entry 1599 is not the one in the tree',
  ]);
  await queryOnce(url, flips);
  await expectEventually(() => readiness(log)).toMatch(/entry 1300 is missing/);
  expect(await submit(log)).toBe(503);

  await queryOnce(url, `INSERT INTO tiles VALUES (0, 6, '', ''); INSERT INTO entries SELECT * FROM lost`);
  await expectEventually(() => readiness(log)).toMatch(
    /tile 6 of level 0 is stored, but is not part of the tree/,
  );
  const stray = `INSERT INTO entries (idx, time, recorder, root_key, root) VALUES (5000, 0, 1, 0, '')`;
  await queryOnce(url, tampering(`DELETE FROM tiles WHERE idx = 6; ${stray}`));
  await expectEventually(() => readiness(log)).toMatch(/entry 5000 is stored, but is not part of the tree/);
  await queryOnce(
    url,
    tampering(`DELETE FROM entries WHERE idx = 5000; UPDATE latest_checkpoint SET note = 'x'`),
  );
  await expectEventually(() => readiness(log)).toMatch(
    /the stored checkpoint is not one that this log signed/,
  );

  await queryOnce(url, 'UPDATE latest_checkpoint SET note = $1', [await text(log, '/checkpoint/latest')]);
  await expectEventually(() => readiness(log)).toBe('ready');
  expect(await submit(log)).toBe(201);
  expect(await stored()).toEqual([]);
});

it('spreads damage that a read finds, and neither a restart nor deleting its record gets anything signed', async () => {
  const url = await testDatabaseUrl();
  const first = await startWatched(url, RARELY);
  await submit(first, 600);
  const signed = await text(first, '/checkpoint/latest');
  const second = await startSecond(first, url, RARELY);
  await expectEventually(() => idle(url)).toBe(true);

  await queryOnce(url, flipBit('entries', 'root', 'idx = 300'));
  expect((await fetch(`${first.url}/entries/300`)).status).toBe(503);
  await expectEventually(() => readiness(second)).toMatch(/^log_halted: .*entry 300 /);
  await second.kill();
  await second.start();
  expect(await readiness(second)).toMatch(/^log_halted: .*entry 300 /);
  expect(await text(second, '/checkpoint/latest')).toBe(signed);
  expect((await fetch(`${second.url}/entries/3`)).status).toBe(200);

  await queryOnce(url, 'DELETE FROM damage');
  await expectEventually(() => queryOnce(url, 'SELECT FROM damage')).toHaveLength(1);
  for (const log of [first, second]) expect(await submit(log, 1, first.token)).toBe(503);

  // A forged row, whose block is sound, is cleared along with the real one.
  await queryOnce(
    url,
    `INSERT INTO damage VALUES (99, 'forged'); ${flipBit('entries', 'root', 'idx = 300')}`,
  );
  for (const log of [first, second]) await expectEventually(() => submit(log, 1, first.token)).toBe(201);
});

it('resumes its pass after kill -9, and keeps no finished jobs', async () => {
  const url = await testDatabaseUrl();
  const log = await startWatched(url, RARELY);
  await submit(log, 1000);
  await expectEventually(() => idle(url)).toBe(true);
  await log.stop();
  const { passes } = await progress(url);

  // The pass gets past its first block, whose read outlasts a slice, and then hangs on the second.
  await queryOnce(
    url,
    `ALTER TABLE tiles RENAME TO real_tiles;
     CREATE FUNCTION slowly(idx bigint, hashes bytea) RETURNS bytea LANGUAGE sql
       AS 'SELECT hashes FROM pg_sleep(CASE idx WHEN 0 THEN 0.15 WHEN 1 THEN 2 ELSE 0 END)';
     CREATE VIEW tiles AS SELECT level, idx, hash, slowly(idx, hashes) AS hashes FROM real_tiles`,
  );
  await log.start();
  await expectEventually(() => progress(url)).toMatchObject({ next_index: 256, size: 1000 });
  await log.kill();
  await queryOnce(
    url,
    `CREATE OR REPLACE FUNCTION slowly(idx bigint, hashes bytea) RETURNS bytea LANGUAGE sql AS 'SELECT hashes';
     CREATE TABLE steps (n serial, was int, becomes int);
     CREATE FUNCTION note_step() RETURNS trigger LANGUAGE plpgsql
       AS 'BEGIN INSERT INTO steps (was, becomes) VALUES (OLD.next_index, NEW.next_index); RETURN NEW; END';
     CREATE TRIGGER steps AFTER UPDATE OF next_index ON self_audit FOR EACH ROW EXECUTE FUNCTION note_step()`,
  );
  await log.start();
  // The pass that was cut short, and then the one that a start brings.
  await expectEventually(() => progress(url)).toMatchObject({ passes: passes + 2, next_index: 1000 });
  const [step] = await queryOnce(url, 'SELECT was, becomes FROM steps ORDER BY n');
  expect(step.was).toBe(256);
  expect(step.becomes).toBeGreaterThan(256);
  await sleep(100);
  expect(await queryOnce(url, `SELECT FROM bullmq.job WHERE state IN ('completed', 'failed')`)).toEqual([]);
});
