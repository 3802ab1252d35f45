import { expect, it } from 'vitest';
import { inspectBundle, memoryFiles } from '#bundle';
import { logFilesOf, pad, staticFiles } from '../../../../test/support/log-files.ts';
import { OTHER_HASH, scene } from '../../../../test/support/verify-scene.ts';
import { verifyRoot } from '../verify.js';
import { MirrorReader } from './mirror-reader.js';

const mirrorOf = (log, options) => new MirrorReader(logFilesOf(staticFiles(log, options)), log.trust());

async function markedScene() {
  const made = scene();
  const { stateAt } = await inspectBundle(memoryFiles(made.bundle.files));
  for (const events of [0, 1, 3]) {
    made.append({ recorder: 'ci', run: 'a', events, root: stateAt(events) });
    pad(made.log, 100);
  }
  return { ...made, index: made.seal({ run: 'a' }) };
}

it('proves a seal and its marks from tiles alone', async () => {
  const { log, verify, index } = await markedScene();
  const verdict = await verify({ log: mirrorOf(log), recorder: 'ci', run: 'a' });
  expect(verdict).toMatchObject({ ok: true, index, marks: { count: 3 } });
});

it('shows that the demanded run has another root', async () => {
  const { log, seal, verify } = scene();
  seal({ run: 'a', root: OTHER_HASH });
  expect((await verify({ log: mirrorOf(log), recorder: 'ci', run: 'a' })).code).toBe('root_mismatch');
});

it('cannot tell when it is older than the receipt', async () => {
  const { log, verify, receipt, index } = await markedScene();
  for (const size of [50, 250]) {
    const verdict = await verify({ log: mirrorOf(log, { size }), receipt: receipt(index) });
    expect(verdict).toMatchObject({ standing: 'could_not_tell', code: 'marks_unavailable' });
  }
});

it('says where it ends when it holds no seal', async () => {
  const { log, verify } = scene();
  const { code, message } = await verify({ log: mirrorOf(pad(log, 3)) });
  expect(code).toBe('not_anchored');
  expect(message).toContain('ends after 3 entries, at 2026-01-01T00:00:02');
});

it('never takes an absent file for an absent seal', async () => {
  const { log, verify } = await markedScene();
  for (const path of ['checkpoint', 'tile/entries/000', 'tile/1/000.p/1']) {
    const files = staticFiles(log);
    files.delete(path);
    const verdict = await verify({ log: new MirrorReader(logFilesOf(files), log.trust()) });
    expect(verdict.standing, path).toBe('could_not_tell');
  }
});

it('does not blame the log for a file that is cut short', async () => {
  const { log, verify } = await markedScene();
  for (const path of ['tile/entries/000', 'tile/0/000', 'tile/1/000.p/1']) {
    const files = staticFiles(log);
    files.set(path, files.get(path).subarray(0, 20));
    const verdict = await verify({ log: new MirrorReader(logFilesOf(files), log.trust()) });
    expect(verdict, path).toMatchObject({
      standing: 'could_not_tell',
      message: expect.stringContaining(path),
    });
  }
});

it('scans once for any number of searches', async () => {
  const log = pad(scene().log, 700);
  const files = logFilesOf(staticFiles(log));
  const options = { trust: log.trust(), log: new MirrorReader(files, log.trust()) };
  for (let index = 0; index < 700; index += 20) {
    expect(await verifyRoot(log.entry(index).root, options)).toMatchObject({ ok: true, index });
  }
  expect(files.reads.filter((path) => path.startsWith('tile/entries'))).toHaveLength(6);
});
