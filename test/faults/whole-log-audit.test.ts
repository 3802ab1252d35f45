import { expect, it } from 'vitest';
import { testDatabaseUrl } from '../support/test-database.js';
import { newSeal, newSeals } from './load.js';
import { startScene } from './scene.js';
import { expectWholeLogHolds } from './whole-log-audit.js';

it('fails a log that has lost, doubled or falsely proved an entry, or has forked', async () => {
  const scene = await startScene(await testDatabaseUrl());
  const { first: log, ledger } = scene;
  const [empty] = await scene.sql('SELECT tree_hash, mac, note FROM head, latest_checkpoint');
  await scene.client.anchor(log, newSeals(3));
  const [one, two] = ledger.acknowledgements;
  const auditOf = (...acknowledgements) =>
    expectWholeLogHolds(log.url, scene.vkey, { checkpoints: ledger.checkpoints, acknowledgements });
  const altered = (members) => ({ ...one, anchor: { ...one.anchor, ...members } });

  expect(await auditOf(one, two)).toHaveLength(3);
  await expect(auditOf(altered({ index: 3 }))).rejects.toThrow('was lost');
  await expect(auditOf(one, one)).rejects.toThrow('new twice');
  await expect(auditOf({ ...one, claim: newSeal() })).rejects.toThrow('is no 201');
  await expect(auditOf(altered({ inclusion: two.anchor.inclusion }))).rejects.toThrow('false proof');

  // A real fork: every trace of the first history goes, and a new instance writes another.
  await log.kill();
  await scene.tamper('DELETE FROM entries');
  await scene.sql('UPDATE latest_checkpoint SET size = 0, note = $1', [empty.note]);
  await scene.sql('UPDATE head SET size = 0, time = 0, tree_hash = $1, mac = $2', [
    empty.tree_hash,
    empty.mac,
  ]);
  const successor = await scene.addInstance();
  await expect(expectWholeLogHolds(successor.url, scene.vkey, ledger)).rejects.toThrow('beyond the log');
  await scene.client.anchor(successor, newSeals(3));
  await expect(expectWholeLogHolds(successor.url, scene.vkey, ledger)).rejects.toThrow('forked');
});
