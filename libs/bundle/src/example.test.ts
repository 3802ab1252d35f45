import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { buildBundle } from '../../../test/support/make-bundle.js';
import { REFUND_RUN, refundRun } from '../../../test/support/refund-run.js';

// After a change to the script, `vitest run --update` on this file writes the example again.
it('the shipped example is what its script gives, byte for byte', async () => {
  const { files } = buildBundle(refundRun);
  for (const [name, bytes] of files) {
    await expect(Buffer.from(bytes).toString()).toMatchFileSnapshot(join(REFUND_RUN, name));
  }
  expect(readdirSync(REFUND_RUN).filter((name) => !files.has(name))).toEqual([]);
});
