import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { satisfies } from 'semver';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { EXAMPLE_PACKAGES } from '../support/example-packages.js';
import { PROJECT, runShell } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';

test.each(EXAMPLE_PACKAGES)('examples/%s allows Node 20.19, and names no registry', (name) => {
  const { packages } = JSON.parse(readFileSync(join(PROJECT, 'examples', name, 'package-lock.json'), 'utf8'));
  const unfit = Object.entries(packages).filter(
    ([, { engines, resolved = '../..' }]) =>
      !satisfies('20.19.0', engines?.node ?? '*') || resolved !== '../..',
  );
  expect(unfit).toEqual([]);
});

test("the tarball has an example's source, and not what it installed", async () => {
  const folder = temporaryFolder();
  const { name, version, files } = manifest;
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ name, version, files }));
  mkdirSync(join(folder, 'examples/a/node_modules/b'), { recursive: true });
  for (const path of ['a.js', 'node_modules/b/b.js']) writeFileSync(join(folder, 'examples/a', path), '');
  const { output } = await runShell('npm pack --dry-run --json 2>/dev/null', folder);
  expect(JSON.parse(output)[0].files.map(({ path }) => path)).toEqual(['examples/a/a.js', 'package.json']);
});
