import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT, runShell } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';

const AGENT = `import { startRun } from 'holdfast/recorder';
  const run = await startRun({ out: 'run' });
  class Shop { rate = 1; price(amount: number) { return amount; } }
  const shop = run.wrap(new Shop());
  const price: number = await shop.price(1);
  // @ts-expect-error
  await shop.price('1');
  // @ts-expect-error
  shop.rate;
  const id: number = await run.call('find', { id: 1 }, async ({ id }) => id);
  const results: [PromiseSettledResult<string>, PromiseSettledResult<number>] = await run.step({
    calls: [
      { name: 'a', arguments: { id }, dispatch: (args) => String(args.id) },
      { name: 'b', arguments: price, dispatch: async (n: number) => n },
    ],
  });
  const twice: (n: number) => number = run.tool('twice', (n: number) => 2 * n);
  const same = run.tool('same', async <T,>(value: T, _context?: object) => value, { arguments: (value) => value });
  const text: string = await same('text');
  // @ts-expect-error
  run.tool('twice', twice, { arguments: (n: string) => n });
  const takes = (options: { execute: (input: { id: number }) => Promise<number> }) => options;
  takes({ execute: run.tool('in place', async (input) => input.id) });
  const { anchoring } = await run.seal();
  const told: string = anchoring.message ?? anchoring.status;`;

test("an agent in TypeScript keeps its tools' types, and needs none of Node's", async () => {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(PROJECT, join(folder, 'node_modules/holdfast'));
  writeFileSync(join(folder, 'agent.mts'), AGENT);
  const tsc = '"$PROJECT/node_modules/.bin/tsc" --noEmit --strict --module nodenext agent.mts';
  expect(await runShell(tsc, folder, { PROJECT })).toMatchObject({ status: 0, output: '' });
});
