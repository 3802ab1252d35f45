import { expect, it } from 'vitest';
import { formatEntry } from '#anchor';
import { openDatabase } from '../../../../test/support/open-database.js';
import { migrate } from '../storage/migrations.js';
import { readEntryTexts } from './entry.store.js';

// A slip in the SQL would show nowhere else: the server would fall back on its slower read.
it('has the database print every line of an entry as formatEntry does', async () => {
  const database = await openDatabase();
  await migrate(database);
  const { readers, writer } = database;
  await writer.query(`INSERT INTO recorders (name, kind) VALUES ('ci', 'key')`);
  const [root, manifest, signature] = [Buffer.alloc(32, 0xab), Buffer.alloc(32, 1), Buffer.alloc(96, 0xfb)];
  await writer.query(
    `INSERT INTO entries (idx, time, previous, events, recorder, root_key, run, root, manifest, signature) VALUES
       (0, 5, NULL, NULL, 1, 0, NULL, $1, NULL, NULL),
       (1, 6, NULL, 0, 1, 0, 'a/1', $1, NULL, NULL),
       (2, 9007199254740991, 1, NULL, 1, 0, 'a/1', $1, $2, $3)`,
    [root, manifest, signature],
  );
  const claim = { recorder: 'ci', root: root.toString('hex') };
  const pinned = { manifest: manifest.toString('hex'), signature: signature.toString('base64') };
  expect(await readEntryTexts(readers, 0, 3)).toEqual([
    formatEntry({ ...claim, time: 5 }),
    formatEntry({ ...claim, time: 6, run: 'a/1', events: 0 }),
    formatEntry({ ...claim, ...pinned, time: Number.MAX_SAFE_INTEGER, previous: 1, run: 'a/1' }),
  ]);
});
