import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { PROJECT, runShell } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';

const read = (path) => readFileSync(join(PROJECT, path), 'utf8');
const workflowStep = parse(read('.github/workflows/ci.yml')).jobs.test.steps.find(
  ({ run }) => run === '.ci/run',
);

describe('.ci/run in a clone with no ../shared', () => {
  const clone = join(temporaryFolder(), 'clone');

  // The script's own opening, which settles the environment, and then one suite in place of its steps.
  beforeAll(() => {
    cpSync(join(PROJECT, 'test/support/shared.ts'), join(clone, 'test/support/shared.ts'));
    cpSync(join(PROJECT, '.ci'), join(clone, '.ci'), { recursive: true });
    symlinkSync(join(PROJECT, 'node_modules'), join(clone, 'node_modules'));
    const [opening] = read('.ci/run').split('\nstep() {');
    writeFileSync(join(clone, '.ci/run'), `${opening}\nNO_COLOR=1 node_modules/.bin/vitest run --no-cache\n`);
    writeFileSync(
      join(clone, 'test/vectors.test.js'),
      `import { describeShared } from './support/shared.ts';\ndescribeShared('vectors', () => {});\n`,
    );
  });

  it.each([
    ["skips the suites that need it on a contributor's machine", { CI: '' }, 0, '1 skipped'],
    ['skips them on GitHub, which sets CI itself', { CI: 'true', ...workflowStep.env }, 0, '1 skipped'],
    ['fails them for any other caller that sets CI', { CI: 'true' }, 1, '1 failed'],
  ])('%s', async (_name, env, expectedStatus, summary) => {
    const { status, output } = await runShell('.ci/run', clone, { TEST_SHARED: '', ...env });
    expect(output).toContain('../shared is absent');
    expect(output).toContain(summary);
    expect(status).toBe(expectedStatus);
  });
});
