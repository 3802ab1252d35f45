// Runs on PGlite in the `unit` project, and on a Postgres server in the `postgres` project.
import { randomBytes } from 'node:crypto';
import { createPostgresBackend, Queue, Worker } from 'bullmq';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openDatabase } from '../../../../test/support/open-database.js';
import { testDatabaseUrl } from '../../../../test/support/test-database.js';
import { Database } from './database.js';
import { DatabaseUnavailableError } from './connections.js';

let database, dataFolder;
beforeAll(async () => {
  dataFolder = mkdtempSync(join(tmpdir(), 'holdfast-test-'));
  database = await Database.open({ url: await testDatabaseUrl(), dataFolder });
  await database.control.query('CREATE TABLE items (id int8 PRIMARY KEY, body bytea)');
});
afterAll(async () => {
  await database.close();
  rmSync(dataFolder, { recursive: true });
});

const insert = (queries, id, body = null) => queries.query('INSERT INTO items VALUES ($1, $2)', [id, body]);
const has = async (id) => (await database.readers.query('SELECT FROM items WHERE id = $1', [id])).length > 0;

async function connect(config) {
  const client = new pg.Client({ ...database.poolConfig('test'), ...config });
  await client.connect();
  onTestFinished(() => client.end());
  return client.on('error', () => {});
}

describe('queries', () => {
  it('return int8 as a number, without changing pg for others', async () => {
    const sql = `SELECT ${Number.MAX_SAFE_INTEGER}::int8 AS n`;
    expect(await database.readers.query(sql)).toEqual([{ n: Number.MAX_SAFE_INTEGER }]);
    expect((await (await connect()).query(sql)).rows).toEqual([{ n: '9007199254740991' }]);
  });

  it('that are asked for at once in a transaction reach pg in turn, since it deprecates more', async () => {
    const emitWarning = vi.spyOn(process, 'emitWarning');
    onTestFinished(() => emitWarning.mockRestore());
    const rows = await database.writer.transaction((tx) =>
      Promise.all([1, 2, 3, 4].map((n) => tx.query('SELECT $1::int AS n', [n]))),
    );
    expect(rows.flat()).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }, { n: 4 }]);
    expect(emitWarning).not.toHaveBeenCalled();
  });

  it('send a Buffer in binary, whatever its size', async () => {
    const body = randomBytes(3_000_000);
    await insert(database.writer, 1, body);
    const [row] = await database.readers.query('SELECT body FROM items WHERE id = $1', [1]);
    expect(row.body.equals(body)).toBe(true);
    const int4 = Buffer.from([0, 0, 1, 2]);
    expect(await database.writer.query('SELECT $1::int4 AS n', [int4])).toEqual([{ n: 258 }]);
  });

  it('are prepared once, and planned as index scans on an empty table', async () => {
    await database.control.query('CREATE TABLE empty (id int8 PRIMARY KEY); ANALYZE empty');
    const sql = 'SELECT * FROM empty WHERE id = $1';
    for (const id of [1, 2, 3]) await database.writer.query(sql, [id]);
    const [{ name, ...plans }] = await database.writer.query(
      'SELECT name, generic_plans, custom_plans FROM pg_prepared_statements WHERE statement = $1',
      [sql],
    );
    expect(plans).toEqual({ generic_plans: 3, custom_plans: 0 });
    expect(JSON.stringify(await database.writer.query(`EXPLAIN EXECUTE "${name}"(1)`))).toMatch(/Index/);
  });

  it('pass on an error about the statement, and go on working', async () => {
    await insert(database.writer, 2);
    const error = await insert(database.writer, 2).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(pg.DatabaseError);
    expect(error.code).toBe('23505');
    for (let again = 0; again < 2; again++) {
      await expect(database.writer.query('SELEKT $1', [1])).rejects.toMatchObject({ code: '42601' });
    }
    await expect(database.writer.query('SELECT $1::json', [{ big: 1n }])).rejects.toThrow(TypeError);
    await insert(database.writer, 3);
    expect(await has(3)).toBe(true);
  });

  it('recover when a migration changes the columns of a prepared statement', async () => {
    await database.control.query('CREATE TABLE growing (a int); INSERT INTO growing VALUES (1)');
    const read = () => database.writer.query('SELECT * FROM growing WHERE a = $1', [1]);
    await read();
    await database.control.query('ALTER TABLE growing ADD b int');
    await expect(read()).rejects.toThrow(DatabaseUnavailableError);
    expect(await read()).toEqual([{ a: 1, b: null }]);
  });

  it('each get their own answer amid transactions and failures', async () => {
    const jobs = Array.from({ length: 400 }, (_, n) => {
      const pool = [database.writer, database.readers, database.control][n % 3];
      const ask = (queries) => queries.query('SELECT $1::int / $2::int AS n', [n, n % 7 ? 1 : 0]);
      return (n % 2 ? ask(pool) : pool.transaction(ask)).then(
        ([row]) => row.n,
        (error) => error.code,
      );
    });
    expect(await Promise.all(jobs)).toEqual(jobs.map((_, n) => (n % 7 ? n : '22012')));
  });
});

describe('a transaction', () => {
  it('is hidden from readers, and undone if its work throws', async () => {
    const seen = [];
    const work = async (tx) => {
      await insert(tx, 10);
      seen.push(has(10));
      await tx.query('SELECT 1');
      throw new Error('changed my mind');
    };
    await expect(database.writer.transaction(work)).rejects.toThrow('changed my mind');
    expect(await Promise.all([...seen, has(10)])).toEqual([false, false]);
  });

  it('does not pass for committed when its work swallowed a failure', async () => {
    const work = async (tx) => {
      await insert(tx, 11);
      await insert(tx, 11).catch(() => {});
    };
    await expect(database.writer.transaction(work)).rejects.toThrow('rolled back');
    expect(await has(11)).toBe(false);
  });

  it('takes no query after its end', async () => {
    const tx = await database.writer.transaction(async (queries) => queries);
    await expect(tx.query('SELECT 1')).rejects.toThrow('had ended');
  });

  it('is undone when its connection drops', async () => {
    const client = await connect();
    await client.query('BEGIN; INSERT INTO items VALUES (12)');
    client.connection.stream.destroy();
    await insert(database.writer, 12);
    expect(await has(12)).toBe(true);
  });
});

describe('a transaction that reads and then writes', () => {
  it('is committed when its write resolves, and takes no second one', async () => {
    await database.writer.readThenWrite(async (reads, write) => {
      const sql = 'SELECT txid_current() AS id';
      const [first, second] = await Promise.all([reads.query(sql), reads.query(sql)]);
      expect(first).toEqual(second);
      await insert(write, 9000);
      expect(await has(9000)).toBe(true);
      await expect(insert(write, 9001)).rejects.toThrow('had ended');
    });
    expect(await has(9001)).toBe(false);
  });

  it("gives the write's own error, or that of its commit, and leaves the connection usable", async () => {
    await database.control.query('CREATE TABLE late (id int UNIQUE INITIALLY DEFERRED)');
    for (const sql of ['INSERT INTO items VALUES (9002), (9002)', 'INSERT INTO late VALUES (1), (1)']) {
      const error = await database.writer.readThenWrite((_reads, write) =>
        write.query(sql).catch((thrown) => thrown),
      );
      expect(error).toMatchObject({ code: '23505' });
    }
    await insert(database.writer, 9002);
    expect(await has(9002)).toBe(true);
  });

  it('lets go of its locks if it writes nothing', async () => {
    await database.writer.readThenWrite((reads) => reads.query('LOCK items'));
    expect(await has(9003)).toBe(false);
  });
});

describe('the pools', () => {
  it('refuse readers beyond the bound, and serve the writer and control first', async () => {
    let answered = 0;
    const reads = Array.from({ length: 1100 }, () =>
      has(0).then(
        () => {
          answered++;
        },
        (error) => error,
      ),
    );
    await Promise.all([database.writer.query('SELECT 1'), database.control.query('SELECT 1')]);
    expect(answered).toBeLessThan(1000);
    const refusals = (await Promise.all(reads)).filter(Boolean);
    expect(refusals).toHaveLength(70);
    expect(refusals[0]).toBeInstanceOf(DatabaseUnavailableError);
  });

  it('finish waiting work on close, and refuse new work', async () => {
    const other = await openDatabase({ url: await testDatabaseUrl() });
    const waiting = [1, 2, 3].map((n) => other.writer.query('SELECT $1::int AS n', [n]));
    await other.close();
    expect((await Promise.all(waiting)).flat()).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
    await expect(other.readers.query('SELECT 1')).rejects.toThrow(DatabaseUnavailableError);
  });
});

describe('further connections', () => {
  it('keep their settings to themselves', async () => {
    const [first, second] = [await connect({ options: '-c search_path=a,c' }), await connect()];
    await second.query('/* mine */ SET search_path = elsewhere');
    const sql = `SELECT current_setting('search_path') AS path, current_setting('enable_seqscan') AS scan`;
    expect((await first.query(sql)).rows).toEqual([{ path: 'a,c', scan: 'on' }]);
    expect(await database.writer.query(sql)).toEqual([
      { path: expect.stringContaining('public'), scan: 'off' },
    ]);
    expect((await second.query(sql)).rows).toEqual([{ path: 'elsewhere', scan: 'on' }]);
  });

  it('may use one name for different statements', async () => {
    const [first, second] = [await connect(), await connect()];
    for (let again = 0; again < 2; again++) {
      expect((await first.query({ name: 'x', text: 'SELECT 1 AS n' })).rows).toEqual([{ n: 1 }]);
      expect((await second.query({ name: 'x', text: 'SELECT 2 AS n' })).rows).toEqual([{ n: 2 }]);
    }
  });

  it('hear the channels that they listen to, and no others', async () => {
    const clients = [await connect(), await connect(), await connect()];
    const heard = clients.map((client) => {
      const payloads = [];
      client.on('notification', ({ payload }) => payloads.push(payload));
      return payloads;
    });
    await clients[0].query("-- it's first\nLISTEN News");
    await clients[1].query('LISTEN news; LISTEN "End"');
    await clients[2].query('LISTEN "End"');
    await database.control.query(`NOTIFY news, 'one'`);
    await vi.waitFor(() => expect(heard[1]).toEqual(['one']));
    await clients[1].query('UNLISTEN news');
    await database.control.query(`NOTIFY news, 'two'; NOTIFY "End", 'end'`);
    await vi.waitFor(() => expect(heard).toEqual([['one', 'two'], ['one', 'end'], ['end']]));
  });

  it('carry BullMQ, whose worker is woken by a notification', async () => {
    const connection = { ...database.poolConfig('jobs'), migrate: true };
    const queue = new Queue('sums', { connection }, createPostgresBackend);
    await queue.waitUntilReady();
    const done = [];
    const work = async ({ data }) => void done.push(data.n);
    const worker = new Worker('sums', work, { connection, drainDelay: 60 }, createPostgresBackend);
    onTestFinished(() => worker.close().then(() => queue.close()));
    await worker.waitUntilReady();
    for (const n of [20, 21, 22]) {
      await Promise.all([queue.add('sum', { n }), insert(database.writer, n)]);
      await vi.waitFor(() => expect(done).toContain(n), 5000);
    }
    expect(done).toEqual([20, 21, 22]);
  });
});
