import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { temporaryFolder } from '../support/temporary-folder.js';
import { testDatabaseUrl } from '../support/test-database.js';
import { today } from './build.js';
import { releases } from './releases.js';
import { extractSurface } from './surface/extract.js';
import { Surface } from './surface/surface.js';

let surface;

beforeAll(async () => {
  const databaseUrl = await testDatabaseUrl();
  surface = await extractSurface(today, { cwd: temporaryFolder(), databaseUrl, inFull: true });
});

it.each(releases)('nothing that $commit offered to programs is gone', ({ folder }) => {
  const released = Surface.parse(readFileSync(join(folder, 'surface.txt'), 'utf8'));
  expect(released.without(surface).toString(), 'released, and missing from this build').toBe('');
});
