import { expect, it } from 'vitest';
import { FIRST_TIME, witnessKey } from '../../../test/support/memory-log.js';
import { grow, HOUR, MINUTE, sceneOf } from '../../../test/support/monitor-scene.js';

const YEAR = 365 * 24 * HOUR;
const IN_DOUBT = { findings: [], doubts: [{ code: 'time_ahead' }] };

/** One entry is dated `ahead` of the scene's clock, and drags `count` in all along. */
function jump({ log, now }, ahead, count) {
  log.time = now + ahead;
  grow(log, count);
}

function witnessed(size) {
  const key = witnessKey('w');
  const scene = sceneOf(size, { witnesses: [key] });
  const cosignAt = (time) => scene.serveCheckpoint({ cosigners: [{ key, time: time / 1000 }] });
  cosignAt(FIRST_TIME);
  return { scene, cosignAt };
}

it('reports the first of the entries that lie in the future, once', async () => {
  const scene = sceneOf(300);
  jump(scene, YEAR, 400);
  expect(await scene.poll()).toMatchObject(IN_DOUBT);
  expect(scene.printed).toMatchObject([{ code: 'time_ahead', index: 300 }]);
  grow(scene.log, 5);
  expect(await scene.poll()).toMatchObject(IN_DOUBT);
  expect(scene.printed).toEqual([]);
});

it('allows five minutes', async () => {
  const { scene } = witnessed(1);
  jump(scene, 5 * MINUTE, 1);
  expect(await scene.poll()).toMatchObject({ findings: [], doubts: [] });
});

it('reports entries that were scanned before, and past a leaf that is no entry', async () => {
  const scene = sceneOf(3);
  jump(scene, YEAR, 4);
  scene.log.appendRaw('noise');
  scene.now += YEAR;
  await scene.poll();
  scene.now -= YEAR;
  expect((await scene.poll()).checked).toBe(0);
  expect(scene.printed).toMatchObject([{ code: 'time_ahead', index: 3 }]);
});

it('reports one entry ahead among others that are not', async () => {
  const scene = sceneOf(3);
  jump(scene, YEAR, 1);
  jump(scene, 0, 20);
  await scene.poll();
  expect(scene.printed).toMatchObject([
    { code: 'time_backwards', index: 4 },
    { code: 'time_ahead', index: 3 },
  ]);
});

it("blames the log for nothing once this machine's slow clock is set", async () => {
  const scene = sceneOf(3);
  scene.now -= YEAR;
  expect(await scene.poll()).toMatchObject(IN_DOUBT);
  scene.now += YEAR;
  expect(await scene.poll()).toMatchObject({ findings: [], doubts: [] });
});

it('keeps what the cosignatures prove, with one alert for each time that the clock jumped', async () => {
  const { scene, cosignAt } = witnessed(3);
  const alerted = [];
  const after = async (milliseconds) => {
    cosignAt((scene.now += milliseconds));
    const { findings } = await scene.poll();
    alerted.push(...scene.printed.map(({ index }) => index));
    return findings;
  };
  for (let i = 0; i < 4; i++) {
    jump(scene, HOUR, 2);
    await after(20 * MINUTE);
  }
  expect(await after(2 * HOUR)).toMatchObject([
    { code: 'time_ahead', index: 3, evidence: [expect.any(String)] },
  ]);
  jump(scene, 0, 1);
  jump(scene, HOUR, 1);
  await after(0);
  expect(alerted).toEqual([3, 12]);
});
