import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { temporaryFolder } from '../../support/cli.js';
import { PROJECT, runShell } from '../../support/shell.js';

it('loads the server through a linked node_modules, as pnpm makes, while only stdout is a pipe', async () => {
  const cwd = temporaryFolder();
  for (const name of ['dist', 'migrations', 'package.json'])
    cpSync(join(PROJECT, name), join(cwd, name), { recursive: true });
  symlinkSync(join(PROJECT, 'node_modules'), join(cwd, 'node_modules'));

  const { output } = await runShell('node dist/bin/holdfast.cjs init --json 2>/dev/null | cat', cwd);
  expect(JSON.parse(output)).toMatchObject({ ok: true });
});
