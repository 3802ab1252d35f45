import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { holdfast } from '../support/cli.js';
import { describeShared, sharedPath } from '../support/shared.js';

describeShared("the built program under Cogitator's flags", () => {
  const { bundles, commands } = JSON.parse(readFileSync(sharedPath('bundles/expected.json'), 'utf8'));

  it.each(['valid/ordeal-seed42', 'valid/non-agent', 'edited/changed-output', 'edited/missing-hash-chain'])(
    'gives its verdicts on %s',
    async (name) => {
      const bundle = bundles[name];
      for (const [level, command] of Object.entries(commands[bundle.kind])) {
        const args = command
          .replaceAll('<dir>', name)
          .replace('<original_root>', bundle.original_root)
          .split(' ');
        const { status, stdout, stderr } = await holdfast(args.slice(1), { cwd: sharedPath('bundles') });
        expect([status, stdout.split('\n')[0]], level).toEqual([
          bundle[level].exit,
          bundle[level].stdout ?? '',
        ]);
        expect(stderr.startsWith('Error: '), level).toBe(status === 1);
      }
    },
  );
});
