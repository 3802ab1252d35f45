/* oxlint-disable vitest/no-conditional-tests, vitest/valid-describe-callback, vitest/valid-title, vitest/expect-expect -- this declares suites for others */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'vitest';

const folder = join(import.meta.dirname, '../../../shared');

/** A path in the reference material that lies beside the project. */
export const sharedPath = (...parts) => join(folder, ...parts);

/**
 * A suite that reads the reference material. When that is absent it is skipped, saying so; in CI it fails instead,
 * unless TEST_SHARED=optional says that this machine never had it.
 */
export function describeShared(name, suite) {
  if (existsSync(folder)) return describe(name, suite);
  return it(name, ({ skip }) => {
    const reason = 'the reference material in ../shared is absent';
    if (process.env.CI === 'true' && process.env.TEST_SHARED !== 'optional') throw new Error(reason);
    console.warn(`Skipped "${name}": ${reason}.`);
    skip(reason);
  });
}
