import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import manifest from './package.json' with { type: 'json' };

// The package's own "#…" imports point into dist; tests read the source they are built from.
const alias = Object.entries(manifest.imports).map(([name, target]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(
    new URL((target.node ?? target).replace('./dist/', './').replace(/\.js$/, '.ts'), import.meta.url),
  ),
}));

const project = (name, include, options) => ({ extends: true, test: { name, include, ...options } });

export default defineConfig({
  resolve: { alias },
  test: {
    // Only to end a test that hangs: many start several processes, which is slow on a busy machine.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    maxWorkers: 2,
    globalSetup: ['test/support/pglite.setup.js'],
    projects: [
      project('unit', ['{apps,libs}/**/*.test.ts']),
      project(
        'postgres',
        [
          'test/e2e/api/**/*.test.ts',
          'test/postgres/**/*.test.ts',
          'apps/server/src/{storage,ops/jobs}/*.test.ts',
        ],
        {
          globalSetup: ['test/support/postgres.setup.js'],
        },
      ),
      project('faults', ['test/faults/**/*.test.ts'], {
        globalSetup: ['test/support/postgres.setup.js'],
      }),
      project('e2e', ['test/e2e/**/*.test.ts']),
      project('interop', ['test/interop/**/*.test.ts'], { globalSetup: ['test/interop/programs.js'] }),
      project('browser', ['test/browser/**/*.test.ts'], { globalSetup: ['test/browser/scene.setup.js'] }),
      project('deploy', ['test/deploy/**/*.test.ts']),
      project('promises', ['test/promises/**/*.test.ts'], {
        globalSetup: ['test/support/postgres.setup.js'],
      }),
      project('package', ['test/package/**/*.test.ts'], { testTimeout: 600_000 }),
    ],
  },
});
