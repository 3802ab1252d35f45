import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { holdfast, temporaryFolder } from './cli.js';
import { PROJECT } from './shell.js';

export const GUIDE = readFileSync(join(PROJECT, 'docs/guides/coding-agents.md'), 'utf8');

/** What `--print-config` prints for a new folder `out`, under the guide's example policy. */
export async function printedSettings(agent, flags = [], env = {}) {
  const folder = temporaryFolder();
  const [out, policy] = [join(folder, "the agent's runs"), join(folder, 'policy.toml')];
  writeFileSync(policy, /^```toml\n(.*?)^```$/ms.exec(GUIDE)[1]);
  const args = ['hook', agent, '--out', out, '--policy', policy, ...flags, '--print-config'];
  const { status, stdout, stderr } = await holdfast(args, { env });
  expect(status, stderr).toBe(0);
  return { out, policy, hooks: stdout };
}
