import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { REFUND_RUN } from '../../../../test/support/refund-run.js';
import { describeShared, sharedPath } from '../../../../test/support/shared.js';
import { temporaryFolder } from '../../../../test/support/temporary-folder.js';
import { verifyCogitator } from './verify-cogitator.js';

async function run(options) {
  const output = { stdout: '', stderr: '' };
  const spies = Object.keys(output).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => Boolean((output[name] += text))),
  );
  try {
    const exit = await verifyCogitator(options);
    const mismatch = output.stdout !== '' || output.stderr.includes('witness_root mismatch');
    return { ...output, exit, result: exit === 0 ? 'pass' : mismatch ? 'mismatch' : 'error' };
  } finally {
    for (const spy of spies) spy.mockRestore();
    process.exitCode = undefined;
  }
}

function levels(folder, { kind, original_root: root }) {
  const run =
    kind === 'agent'
      ? { witness: folder, recomputeWitnessRoot: true }
      : { meta: join(folder, 'meta.json'), trace: join(folder, 'trace.jsonl') };
  return Object.entries({
    consistency: { witness: folder },
    recompute: { witness: join(folder, 'witness_root.txt'), ...run },
    expect: { ...run, expect: root },
  });
}

describeShared("the Rust Cogitator's verdicts", () => {
  const read = (file) => JSON.parse(readFileSync(sharedPath('bundles', file), 'utf8'));
  const { bundles } = read('expected.json');

  it.each(Object.keys(bundles))('%s', async (name) => {
    for (const [level, options] of levels(sharedPath('bundles', name), bundles[name])) {
      const { result, exit, stdout = '', stderr, issues = [] } = bundles[name][level];
      const ours = await run(options);
      expect(ours, level).toMatchObject({ result, exit });
      expect(ours.stdout.trimEnd().split('\n'), level).toEqual([stdout, ...issues]);
      if (result === 'mismatch') expect(ours.stderr).toBe(`${stderr}\n`);
      if (result === 'error') expect(ours.stderr).toMatch(/^Error: /);
    }
  });

  it.each(read('patches.json').patches)('patch $name', async (patch) => {
    const folder = temporaryFolder();
    const base = sharedPath('bundles', patch.base);
    for (const file of readdirSync(base)) {
      const text = readFileSync(join(base, file), 'utf8');
      writeFileSync(
        join(folder, file),
        file === patch.file ? text.replace(patch.find, () => patch.replace) : text,
      );
    }
    for (const [level, options] of levels(folder, bundles[patch.base])) {
      const { result, stdout } = await run(options);
      expect(result, level).toBe(patch[level]);
      if (level === 'expect' && patch.computed_root)
        expect(stdout).toContain(`computed=${patch.computed_root}`);
    }
    expect(readdirSync(folder)).toEqual(readdirSync(base));
  });
});

it('--expect without the recompute flag is an error, not a pass', async () => {
  expect(await run({ witness: REFUND_RUN, expect: '00' })).toMatchObject({
    exit: 1,
    stderr: expect.stringContaining('needs --recompute-witness-root'),
  });
});

it('--trace beside a bundle folder is wrong use, since it would go unchecked', async () => {
  await expect(run({ witness: REFUND_RUN, trace: 'trace.jsonl' })).rejects.toMatchObject({ exitStatus: 2 });
});

it('--json prints one object with a code', async () => {
  const { stdout } = await run({ witness: REFUND_RUN, recomputeWitnessRoot: true, expect: '00', json: true });
  expect(JSON.parse(stdout)).toMatchObject({ ok: false, code: 'root_mismatch', expected: '00' });
});
