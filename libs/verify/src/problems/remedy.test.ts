import { describe, expect, it } from 'vitest';
import { unreachableLog } from '../../../../test/support/memory-log-reader.js';
import { MemoryLog } from '../../../../test/support/memory-log.js';
import { edited, scene } from '../../../../test/support/verify-scene.js';
import { splitRunName } from '../run-name.js';

describe('a run that is typed with its recorder in front', () => {
  it('is explained, and not accepted', async () => {
    const { seal, verify } = scene();
    seal({ run: 'refund/4711' });
    const verdict = await verify({ recorder: 'ci', run: 'ci/refund/4711' });
    expect(verdict).toMatchObject({ code: 'wrong_run', remedy: 'drop_recorder_from_run' });
    expect(verdict.message).toContain('give it as refund/4711');
    expect(verdict.message).not.toContain('ci/refund/4711');
    await expect(verify({ run: 'ci/refund/4711' })).rejects.toThrow('if ci is the recorder');
  });

  it('may really have that name', async () => {
    const { seal, verify } = scene();
    seal({ run: 'ci/refund' });
    expect(await verify({ recorder: 'ci', run: 'ci/refund' })).toMatchObject({ ok: true, pinned: true });
    expect(await verify({ recorder: 'ci', run: 'ci/other' })).toMatchObject({ remedy: 'check_demands' });
  });

  it.each([
    [{ run: ' Local/a/b ' }, { recorder: 'local', run: 'a/b' }],
    [
      { recorder: 'LOCAL', run: 'local/a' },
      { recorder: 'local', run: 'a' },
    ],
    [{ recorder: 'ci', run: 'local/a' }, undefined],
    [{ run: 'local//a' }, undefined],
    [{ run: 'a' }, undefined],
  ])('%j is split into %j', (typed, meant) => expect(splitRunName(typed)).toEqual(meant));
});

it('a Windows checkout takes one sentence, unless something else changed too', async () => {
  const { bundle, seal, verify } = scene();
  seal();
  const files = edited(bundle.files, [...bundle.files.keys()], (text) => text.replaceAll('\n', '\r\n'));
  const verdict = await verify({}, files);
  expect(verdict).toMatchObject({ standing: 'against', remedy: 'restore_line_ends' });
  expect(verdict.message.match(/line ends/g)).toHaveLength(1);

  const other = await verify(
    {},
    edited(files, 'hash_chain.txt', (text) => `0${text}`),
  );
  expect(other).toMatchObject({
    remedy: 'restore_files',
    message: expect.stringContaining('hash_chain.txt differs'),
  });
  const rewritten = await verify(
    {},
    edited(files, 'agent_trace.json', (text) => text.replace('next', 'last')),
  );
  expect(rewritten.remedy).toBe('get_original');
});

it('each failure has a next step, and a pass has none', async () => {
  const { seal, receipt, verify } = scene();
  const sealed = { receipt: receipt(seal()) };
  const remedy = async (options) => (await verify(options)).remedy;
  expect(await remedy({})).toBeUndefined();
  expect(await remedy({ offline: true })).toBe('get_receipt');
  expect(await remedy({ log: unreachableLog })).toBe('try_again');
  expect(await remedy({ recorder: 'other' })).toBe('check_demands');
  expect(await remedy({ ...sealed, trust: new MemoryLog({ origin: 'other' }).trust() })).toBe('check_trust');
});
