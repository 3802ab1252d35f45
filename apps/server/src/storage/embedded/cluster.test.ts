import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openDatabase, scratchFolder } from '../../../../../test/support/open-database.js';
import { isJobSchemaCurrent } from '../job-schema.js';
import { createCluster } from './cluster.js';

it('syncs every file and folder before the database has its name, and then the name', () => {
  const folder = join(scratchFolder(), 'database');
  const [beforeName, afterName] = [new Set(), new Set()];
  const fsync = vi.spyOn(fs, 'fsyncSync').mockImplementation((descriptor) => {
    (fs.existsSync(folder) ? afterName : beforeName).add(fs.fstatSync(descriptor).ino);
  });
  onTestFinished(() => fsync.mockRestore());
  createCluster(folder);
  const names = ['.', ...fs.readdirSync(folder, { recursive: true })];
  expect(beforeName).toEqual(new Set(names.map((name) => fs.statSync(join(folder, name)).ino)));
  expect(afterName).toEqual(new Set([fs.statSync(dirname(folder)).ino]));
});

it("makes a database with BullMQ's schema, and nothing of a log or of the machine that built it", async () => {
  const { control } = await openDatabase();
  expect(await isJobSchemaCurrent(control)).toBe(true);
  const used = await control.query(`SELECT relid::regclass::text AS name FROM pg_stat_user_tables
    WHERE schemaname <> 'bullmq' OR pg_relation_size(relid) > 0`);
  expect(used).toEqual([{ name: 'bullmq.migration' }]);
  expect(
    await control.query(`SELECT datname, datcollate, current_setting('TimeZone') AS zone FROM pg_database`),
  ).toEqual([{ datname: 'postgres', datcollate: 'C', zone: 'UTC' }]);
});
