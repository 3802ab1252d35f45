import { onTestFinished, vi } from 'vitest';
import { generateSignerKey } from '#tlog';
import { openDatabase } from './open-database.js';
import { temporaryFolder } from './temporary-folder.js';
import { DataFolder } from '../../apps/server/src/storage/data-folder.js';
import { migrate } from '../../apps/server/src/storage/migrations.js';
import { toSubmission } from '../../apps/server/src/log/batch.js';
import { Committer } from '../../apps/server/src/log/committer.js';
import { Entries } from '../../apps/server/src/log/entries.js';
import { LookupKeys } from '../../apps/server/src/log/entry.store.js';
import { Halt } from '../../apps/server/src/log/halt.js';
import { HeadFollower } from '../../apps/server/src/log/head-follower.js';
import { insertLog, readIdentity } from '../../apps/server/src/log/identity.js';
import { Publisher } from '../../apps/server/src/log/publisher.js';
import { KeyRing } from '../../apps/server/src/log/key-ring.js';
import { MacKey } from '../../apps/server/src/log/keys.js';
import { RecentEntries } from '../../apps/server/src/log/recent-entries.js';
import { Sequencer } from '../../apps/server/src/log/sequencer.js';
import { localKey } from '../../apps/server/src/log/signing-key.js';
import { StoredTiles } from '../../apps/server/src/log/tiles.js';

/** With no `url`, on the embedded database. */
export async function newLog(url) {
  const database = await openDatabase({ url });
  await migrate(database);
  const [key, macKey] = [localKey(generateSignerKey('log.example')), MacKey.random()];
  await insertLog(database.control, key, macKey);
  const identity = await readIdentity(database.control);
  const keys = { signer: new KeyRing(identity), macKey };
  keys.signer.hold([key]);
  const [recorder] = await database.control.query(
    `INSERT INTO recorders (name, kind) VALUES ('ci', 'token') RETURNING id, name, null AS "ratePerSecond"`,
  );
  return { database, keys, recorder, identity };
}

/** The write path from the committer down, with a signer that the test can hold up or break. */
export async function startInstance(
  { database, keys, recorder, identity },
  files = new DataFolder(temporaryFolder()),
) {
  const [halt, tiles] = [new Halt(), new StoredTiles()];
  const lookupKeys = new LookupKeys(identity.lookupSalt);
  const sign = vi.fn((tree) => keys.signer.sign(tree));
  const recent = new RecentEntries(files, 1 << 20);
  const follower = new HeadFollower(database, identity, keys.macKey, tiles, halt);
  const publisher = new Publisher(database, files, identity, { sign }, follower, tiles, halt, recent);
  const entries = new Entries(database, publisher, lookupKeys, halt);
  const committer = new Committer(
    database,
    follower,
    publisher,
    keys.macKey,
    tiles,
    entries,
    halt,
    Date,
    recent,
  );
  const sequencer = new Sequencer(committer, publisher);
  await publisher.onModuleInit();
  onTestFinished(() => publisher.onApplicationShutdown());
  const sizeOf = (note) => identity.ownCheckpoint(note).size;

  return {
    halt,
    files,
    publisher,
    sign,
    /** Resolves to the placements of these claims, which go in one batch. */
    async submit(...claims) {
      const submissions = claims.map((claim) =>
        toSubmission(recorder, { recorder: 'ci', root: 'a'.repeat(64), ...claim }, lookupKeys),
      );
      return (await sequencer.submit(submissions)).placements;
    },
    /** Resolves to the outcome, and the size of the receipt's checkpoint. */
    async seal(run) {
      const claim = { recorder: 'ci', run, root: 'a'.repeat(64) };
      const { placements, commit } = await sequencer.submit([toSubmission(recorder, claim, lookupKeys)]);
      return [placements[0].outcome, sizeOf(commit.snapshot.checkpoint)];
    },
    sizes: () => ({
      served: sizeOf(publisher.current.checkpoint),
      guard: sizeOf(files.read('released.checkpoint')),
    }),
    /** Resolves once the next signature is asked for, to a function that lets it finish, or fail with an error. */
    holdNextSignature: () =>
      new Promise((asked) => {
        sign.mockImplementationOnce(async (tree) => {
          const error = await new Promise(asked);
          if (error) throw error;
          return keys.signer.sign(tree);
        });
      }),
  };
}
