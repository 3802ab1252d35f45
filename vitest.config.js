import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { configDefaults, defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import manifest from './package.json' with { type: 'json' };
import { V8_FLAGS } from './test/support/v8-flags.js';

// The package's own "#…" imports point into dist; tests read the source they are built from.
const alias = Object.entries(manifest.imports).map(([name, target]) => ({
  find: new RegExp(`^${name}$`),
  replacement: fileURLToPath(
    new URL((target.node ?? target).replace('./dist/', './').replace(/\.js$/, '.ts'), import.meta.url),
  ),
}));

// Test files share processes, and so what those have loaded. One that replaces a module needs its own.
const mocking = ['apps', 'libs']
  .flatMap((top) =>
    readdirSync(join(import.meta.dirname, top), { recursive: true }).map((path) => join(top, path)),
  )
  .filter((path) => path.endsWith('.test.ts'))
  .filter((path) => readFileSync(join(import.meta.dirname, path), 'utf8').includes('vi.mock('));

// The end-to-end tests that `npm test` has time for.
const CORE = [
  'test/e2e/api/{bad-requests,reads,recorders,roots,service}.test.ts',
  'test/e2e/cli/{anchor,frame,verify-receipts}.test.ts',
  'test/e2e/{architecture,dead-exports,engines,manual,page}.test.ts',
];
// It starts the embedded database a dozen times, so it runs with the other end-to-end tests.
const SLOW_UNIT = 'apps/server/src/storage/embedded/engine.test.ts';

// The longest files start first, or the run would end waiting for them. So does the one that checks real time limits,
// which then shares the cores with npm, and not with a flood of requests.
const FIRST = /test\/(?:package\/|faults\/silence)/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (FIRST.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

// Each project's set-up listens for the exit, to end the processes that it started.
process.setMaxListeners(30);

const PROGRAM = 'test/support/packed-program.setup.js';
const POSTGRES = 'test/support/postgres.setup.js';

const project = (name, include, globalSetup, options) => ({
  extends: true,
  test: { name, include, globalSetup, ...options },
});

const browserProject = (name, browser) =>
  project(name, ['test/browser/**/*.test.ts'], [PROGRAM, 'test/browser/scene.setup.js'], {
    provide: { browser },
  });

export default defineConfig({
  resolve: { alias },
  test: {
    // Only to end a test that hangs: many start several processes, which is slow on a busy machine.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // More than CI's two cores, since many tests mostly wait.
    maxWorkers: 4,
    sequence: { sequencer: LongestFirst },
    isolate: false,
    setupFiles: ['test/support/each-file.setup.ts'],
    execArgv: V8_FLAGS,
    projects: [
      project('unit', ['{apps,libs}/**/*.test.ts'], [], {
        exclude: [...configDefaults.exclude, ...mocking, SLOW_UNIT],
      }),
      project('unit-mocking', mocking, [], { isolate: true }),
      project('core', CORE, [PROGRAM]),
      project('e2e', ['test/e2e/**/*.test.ts', SLOW_UNIT], [PROGRAM], { exclude: CORE }),
      project(
        'postgres',
        [
          'test/e2e/api/**/*.test.ts',
          'test/postgres/**/*.test.ts',
          'apps/server/src/{storage,ops/jobs}/*.test.ts',
          'apps/server/src/log/committer.test.ts',
        ],
        [PROGRAM, POSTGRES],
      ),
      project('faults', ['test/faults/**/*.test.ts'], [PROGRAM, POSTGRES]),
      project('interop', ['test/interop/**/*.test.ts'], [PROGRAM, 'test/interop/programs.js']),
      browserProject('browser', 'chromium'),
      browserProject('browser-firefox', 'firefox'),
      project('deploy', ['test/deploy/**/*.test.ts'], [PROGRAM], { isolate: true }),
      project('frameworks', ['test/frameworks/**/*.test.ts'], [PROGRAM]),
      project('promises', ['test/promises/**/*.test.ts'], [PROGRAM, POSTGRES]),
      project('package', ['test/package/**/*.test.ts'], [], { testTimeout: 600_000 }),
    ],
  },
});
