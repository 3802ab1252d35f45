import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { installExample } from '../support/example-packages.js';
import { MOCK_TOKEN, startMockLog } from '../support/mock-log.js';
import { PROJECT, runShell } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';

async function expectSuccess(script, folder, env) {
  const { status, output } = await runShell(script, folder, { PROJECT, NO_COLOR: '1', ...env });
  expect(status, output).toBe(0);
  return output;
}

describe('under Jest', () => {
  let example;
  beforeAll(async () => void (example = await installExample('jest')));

  test("the manual's example passes with no configuration", async () => {
    const manual = readFileSync(join(PROJECT, 'docs/guides/jest.md'), 'utf8');
    expect(readFileSync(join(example, 'agent.test.js'), 'utf8')).toContain(
      /```js\n(.*?)```/s.exec(manual)[1],
    );
    expect(await expectSuccess('npm test', example)).toMatch(/Tests: +1 passed, 1 total/);
  });

  test.each([
    ['commonjs', ''],
    ['module', '--experimental-vm-modules'],
  ])('the libraries work as %s', async (name, NODE_OPTIONS) => {
    const [log, closed] = [await startMockLog(), await startMockLog()];
    await closed.close();
    const config = JSON.stringify({ rootDir: join(import.meta.dirname, 'jest'), transform: {} });
    const output = await expectSuccess(`node_modules/.bin/jest --config "$CONFIG" ${name}.test`, example, {
      NODE_OPTIONS,
      CONFIG: config,
      TEST_FOLDER: temporaryFolder(),
      TEST_TRUST: log.trust,
      TEST_TOKEN: MOCK_TOKEN,
      TEST_CLOSED_URL: closed.url,
    });
    expect(output).toMatch(/Tests: +(\d) passed, \1 total/);
  });
});

describe('in a CommonJS project', () => {
  const libraries = Object.keys(manifest.typesVersions['*']).map((name) => `holdfast/${name}`);

  function project(file, text) {
    const folder = temporaryFolder();
    mkdirSync(join(folder, 'node_modules'));
    for (const [name, target] of [
      ['holdfast', '.'],
      ['@types', 'node_modules/@types'],
    ])
      symlinkSync(join(PROJECT, target), join(folder, 'node_modules', name));
    writeFileSync(join(folder, 'package.json'), '{}');
    writeFileSync(join(folder, file), text);
    return folder;
  }

  test('require gives the one copy that import gives, and where it cannot, the same names', async () => {
    expect(libraries).toHaveLength(Object.keys(manifest.exports).length - 1);
    const folder = project(
      'compare.js',
      `Promise.all(${JSON.stringify(libraries)}.map(async (name) => {
        const [required, imported] = [require(name), await import(name)];
        require('node:assert').deepEqual(Object.keys(required).sort(), Object.keys(imported));
        return required === imported;
      })).then((same) => console.log(...new Set(same)));`,
    );
    expect(await expectSuccess('node compare.js', folder)).toBe('true\n');
    expect(await expectSuccess('node --no-experimental-require-module compare.js', folder)).toBe('false\n');
  });

  test.each([
    'typescript/bin/tsc --module commonjs --moduleResolution node10 --ignoreDeprecations 6.0',
    '.bin/tsc --module node16',
  ])('the types are found by %s', async (compiler) => {
    const folder = project(
      'uses.ts',
      `${libraries.map((name, i) => `import * as lib${i} from '${name}';`).join('\n')}
      import { startRun } from 'holdfast/recorder';
      // @ts-expect-error -- this type is another library's
      void startRun({ out: 'a', log: { trust: 1 } });`,
    );
    await expectSuccess(`"$PROJECT"/node_modules/${compiler} --noEmit --strict --types node uses.ts`, folder);
  });
});
