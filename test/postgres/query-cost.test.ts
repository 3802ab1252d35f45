import { expect, it } from 'vitest';
import { TreeEdge } from '#tlog';
import { migrate } from '../../apps/server/src/storage/migrations.js';
import { findEntries, readRecorderEntries, LookupKeys } from '../../apps/server/src/log/entry.store.js';
import { append, readRelated } from '../../apps/server/src/log/append.store.js';
import { toSubmission } from '../../apps/server/src/log/batch.js';
import { openDatabase } from '../support/open-database.js';
import { testDatabaseUrl } from '../support/test-database.js';

const CROWD = 5000;
const keys = new LookupKeys('salt');
const root = 'ab'.repeat(32);
const manifest = 'cd'.repeat(32);
const lateManifest = 'ef'.repeat(32);
const first = { after: -1, limit: 1 };
const last = { before: 4 * CROWD, limit: 1 };

/** Seals of one root by `crowd`, the marks of its run `long`, its unnamed seals, and last one seal by `late`. */
async function insertCrowd(queries, from, to) {
  const insert = (offset, recorder, run, events, rootKey, manifestKey, manifestSql) =>
    queries.query(
      `INSERT INTO entries (idx, time, recorder, run, events, root, root_key, manifest_key, manifest)
       SELECT ${offset} + i, 0, ${recorder}, ${run}, ${events}, '\\x${root}', ${rootKey}, ${manifestKey}, ${manifestSql}
       FROM generate_series(${from}, ${recorder === 1 ? to - 1 : 0}) i`,
    );
  await insert(
    0,
    1,
    `'run/' || i`,
    'NULL',
    keys.seal(root),
    keys.manifest(root, manifest),
    `'\\x${manifest}'`,
  );
  await insert(CROWD, 1, `'long'`, 'i', keys.mark(root), 'NULL', 'NULL');
  await insert(2 * CROWD, 1, 'NULL', 'NULL', keys.seal(root), 'i', 'sha256(i::text::bytea)');
  await insert(
    3 * CROWD,
    2,
    `'long'`,
    'NULL',
    keys.seal(root),
    keys.manifest(root, lateManifest),
    `'\\x${lateManifest}'`,
  );
}

const submission = (claim) => toSubmission({ id: 1 }, { recorder: 'crowd', root, ...claim }, keys);
const seals =
  (filter, page = first) =>
  (tx) =>
    findEntries(tx, keys, 'seal', filter, page);
const marks =
  (filter, page = first) =>
  (tx) =>
    findEntries(tx, keys, 'mark', filter, page);
const related = (claim) => (tx) => readRelated(tx, [submission(claim)]);

/** Each of these guesses is wrong, so nothing is appended. */
const guess = (claim) => async (tx) => {
  const guessed = submission(claim);
  const growth = TreeEdge.EMPTY.append([new Uint8Array(32)]);
  const entries = [{ entry: guessed.claim, submission: guessed }];
  const change = { from: TreeEdge.EMPTY, growth, time: 0, mac: Buffer.alloc(0), entries, isGuess: true };
  expect(await append(tx, change)).toBe(false);
  return [];
};

/** Each: the query, the indexes that it finds, and how many index rows it may read. */
const QUERIES = {
  'a root': [seals({ root }), [0], 20],
  'a root by its last recorder': [seals({ root, recorder: 'late' }), [3 * CROWD], 20],
  'a root by its last manifest': [seals({ root, manifest: lateManifest }), [3 * CROWD], 20],
  'a root by run': [seals({ root, run: 'run/4000' }), [4000], 20],
  'a later page of a root': [seals({ root }, { after: 4000, limit: 2 }), [4001, 4002], 20],
  'the marks of a root': [marks({ root }), [CROWD], 20],
  'a later page of a run': [
    marks({ recorder: 'crowd', run: 'long' }, { after: CROWD + 4000, limit: 1 }),
    [CROWD + 4001],
    20,
  ],
  "the seals of a run's name alone": [seals({ run: 'long' }), [3 * CROWD], 20],
  "the marks of a run's name alone": [marks({ run: 'long' }), [CROWD], 20],
  'a name that no run has': [seals({ run: 'none' }), [], 20],
  "the newest marks of a run's name alone": [marks({ run: 'long' }, last), [2 * CROWD - 1], 20],
  "the newest seal of a run's name alone": [seals({ run: 'run/7' }, last), [7], 20],
  'an earlier page of a run, newest first': [
    marks({ recorder: 'crowd', run: 'long' }, { before: CROWD + 2000, limit: 1 }),
    [CROWD + 1999],
    20,
  ],
  'the newest seals of a root': [seals({ root }, { ...last, limit: 2 }), [3 * CROWD, 3 * CROWD - 1], 20],
  "a rare recorder's newest entries": [(tx) => readRecorderEntries(tx, 'late', last), [3 * CROWD], 20],
  "an earlier page of a busy recorder's, newest first": [
    (tx) => readRecorderEntries(tx, 'crowd', { before: 7000, limit: 2 }),
    [6999, 6998],
    1500,
  ],
  "a rare recorder's entries": [(tx) => readRecorderEntries(tx, 'late', first), [3 * CROWD], 20],
  "a later page of a busy recorder's": [
    (tx) => readRecorderEntries(tx, 'crowd', { after: 700, limit: 2 }),
    [701, 702],
    1500,
  ],
  "a mark's slot and the latest mark": [
    related({ run: 'long', events: 4000 }),
    [CROWD + 4000, 2 * CROWD - 1],
    20,
  ],
  'a new run': [related({ run: 'new' }), [], 20],
  'an unnamed slot': [related({ manifest }), [], 20],
  'the check for marks within an append': [guess({ run: 'long' }), [], 20],
  'the check for a seal within an append': [guess({ run: 'run/0', events: 1 }), [], 20],
};

// A connection keeps its plans until the statistics change, and the log can grow by millions before then.
it.each([
  ['before any statistics', 0, false],
  ['on statistics of an empty log', 0, true],
  ['on statistics of a few entries', 1, true],
  ['on statistics of the crowded log', CROWD, true],
])(
  'look-ups planned %s read a few rows, however many share a root or a run',
  async (_when, planned, analysed) => {
    const database = await openDatabase({ url: await testDatabaseUrl() });
    await migrate(database);
    const { writer } = database;
    await writer.query('ALTER TABLE entries SET (autovacuum_enabled = off)');
    await writer.query(`INSERT INTO recorders (name, kind) VALUES ('crowd', 'token'), ('late', 'token')`);
    if (planned > 0) await insertCrowd(writer, 0, planned);
    if (analysed) await writer.query('VACUUM ANALYZE');
    for (const [query] of Object.values(QUERIES)) await query(writer);
    await insertCrowd(writer, planned, CROWD);
    await writer.query('INSERT INTO head (size, time, tree_hash, mac) VALUES (0, 0, $1, $1)', [
      Buffer.from(TreeEdge.EMPTY.hash),
    ]);

    const ROWS_READ = `SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint AS rows, sum(pg_stat_get_xact_blocks_fetched(oid))::bigint AS blocks
    FROM pg_class WHERE oid = 'entries'::regclass OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = 'entries'::regclass)`;
    for (const [name, [query, indexes, maxRows]] of Object.entries(QUERIES)) {
      await writer.transaction(async (tx) => {
        const [before] = await tx.query(ROWS_READ);
        expect(
          (await query(tx)).map(({ index }) => index),
          name,
        ).toEqual(indexes);
        const [after] = await tx.query(ROWS_READ);
        expect.soft(after.rows - before.rows, `rows read for ${name}`).toBeLessThanOrEqual(maxRows);
        expect
          .soft(after.blocks - before.blocks, `blocks read for ${name}`)
          .toBeLessThanOrEqual(maxRows + 10);
      });
    }
  },
);
