import { hash, randomBytes } from 'node:crypto';
import { expect, it } from 'vitest';
import { referenceTree } from '../support/rfc6962.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { call, Client, newSeal, newSeals, rootOf, until } from './load.js';
import { expectRefusesToStart, startScene } from './scene.js';
import { expectWholeLogHolds } from './whole-log-audit.js';

const ROOT = rootOf('forged');
const FORGED_TEXT = `holdfast/entry/v1\ntime 1\nrecorder local\nrun forged\nroot ${ROOT}\n`;
const forgedEntry = (index, events = null) => `
  INSERT INTO entries (idx, time, events, recorder, root_key, run, root)
  VALUES (${index}, 1, ${events}, 1, 0, 'forged', '\\x${ROOT}')`;
const hex = (bytes) => `'\\x${Buffer.from(bytes).toString('hex')}'`;
const setHead = ({ size, time, tree_hash, mac }) =>
  `UPDATE head SET size = ${size}, time = ${time}, tree_hash = ${hex(tree_hash)}, mac = ${hex(mac)}`;

/** A log of five entries, with its head row as it was at three, and as it is. */
async function startFilledScene() {
  const scene = await startScene(await testDatabaseUrl());
  await scene.client.anchor(scene.first, newSeals(3));
  const [oldHead] = await scene.sql('SELECT * FROM head');
  const { checkpoint } = (await scene.client.anchor(scene.first, newSeals(2))).body;
  const [head] = await scene.sql('SELECT * FROM head');
  await until(async () => (await scene.sql('SELECT FROM latest_checkpoint WHERE size = 5')).length > 0);
  return { scene, log: scene.first, oldHead, head, checkpoint };
}

it('does not sign a forged entry under a head that hashes to it', async () => {
  const { scene, log, head, checkpoint } = await startFilledScene();
  const texts = [...scene.ledger.acknowledgements.map(({ anchor }) => anchor.entry), FORGED_TEXT];
  const forgedHead = {
    time: head.time,
    mac: head.mac,
    size: 6,
    tree_hash: referenceTree((index) => texts[index]).head(6).hash,
  };
  await scene.tamper(`${forgedEntry(5)}; ${setHead(forgedHead)}`);

  await scene.expectHalted(log, checkpoint, /not written by a holder of the log's key/);
  expect((await call(`${log.url}/entries/5`)).status).toBe(404);
  await expectRefusesToStart(scene.addInstance(), /not written by a holder of the log's key/);
  expect(await expectWholeLogHolds(log.url, scene.vkey, scene.ledger)).toHaveLength(5);
});

it('does not build on a forged entry at the next index', async () => {
  const { scene, log, checkpoint } = await startFilledScene();
  await scene.tamper(forgedEntry(5));
  await scene.expectHalted(log, checkpoint, /not part of its tree/);
  expect(await expectWholeLogHolds(log.url, scene.vkey, scene.ledger)).toHaveLength(5);
});

it.for([
  ['seal as the original of a repeat', null],
  ['mark as a seal’s previous', 7],
])('does not take a forged %s', async ([, events]) => {
  const { scene, log, checkpoint } = await startFilledScene();
  await scene.tamper(forgedEntry(1000, events));
  expect((await scene.client.anchor(log, { run: 'forged', root: ROOT })).body.code).toBe('log_halted');
  await scene.expectHalted(log, checkpoint, /entry 1000/);
  expect(await expectWholeLogHolds(log.url, scene.vkey, scene.ledger)).toHaveLength(5);
});

it('does not build on an old head that is played again, with the later entries deleted', async () => {
  const { scene, log, oldHead, head, checkpoint } = await startFilledScene();
  await scene.tamper(`
    CREATE TABLE cut_off AS SELECT * FROM entries WHERE idx >= 3;
    DELETE FROM entries WHERE idx >= 3; ${setHead(oldHead)}`);
  await expectRefusesToStart(scene.addInstance(), /rolled back/);
  await scene.expectHalted(log, checkpoint, /rolled back/);

  await scene.tamper(`INSERT INTO entries SELECT * FROM cut_off; ${setHead(head)}`);
  await log.restart();
  await scene.expectSound();
});

it('gives no authority to a credential that was forged, or moved to another recorder', async () => {
  const scene = await startScene(await testDatabaseUrl());
  const moved = await scene.addRecorder('intern');
  const token = `holdfast_${randomBytes(32).toString('base64url')}`;
  await scene.tamper(`
    INSERT INTO credentials (id, recorder, material, mac)
    SELECT 'forged', recorder, '${hash('sha256', token, 'base64')}', mac FROM credentials WHERE recorder = 1;
    UPDATE credentials SET recorder = 1 WHERE recorder = 2`);
  for (const client of [new Client(scene.ledger, token), moved])
    expect((await client.anchor(scene.first, newSeal())).status).toBe(401);
  expect(await scene.expectSound()).toHaveLength(1);
});

it('does not serve a forged stored checkpoint read-only, and goes on with the last true one', async () => {
  const { scene, checkpoint } = await startFilledScene();
  const reader = await scene.addInstance({ readOnly: true });
  await scene.sql('UPDATE latest_checkpoint SET note = $1', [checkpoint.replace('\n5\n', '\n4\n')]);
  expect(await scene.client.readCheckpoint(reader)).toBe(checkpoint);
  expect((await call(`${reader.url}/readyz`)).body.code).toBe('log_halted');
  await expectWholeLogHolds(reader.url, scene.vkey, scene.ledger);
});
