import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { temporaryFolder } from '../support/cli.js';
import { PROJECT, QUICK_NPM, runShell, startShell } from '../support/shell.js';

const { exports } = JSON.parse(readFileSync(join(PROJECT, 'package.json'), 'utf8'));
const libraries = Object.keys(exports)
  .filter((path) => path !== './package.json')
  .map((path) => `holdfast${path.slice(1)}`);

// Both start from what is committed, and build it afresh.
const sources = {
  'a tarball from npm pack': `
    git clone --quiet "$PROJECT" "$SCRATCH" && ln -s "$PROJECT/node_modules" "$SCRATCH/node_modules"
    (cd "$SCRATCH" && npm pack)
    npm install "$SCRATCH"/holdfast-*.tgz`,
  'a git URL': 'npm install "git+file://$PROJECT"',
};

// One folder for both, so that the dependencies are installed once.
const folder = temporaryFolder();

it.each(Object.keys(sources))(
  'installed from %s, it serves, anchors, verifies and exports types',
  async (source) => {
    const expectSuccess = async (script) => {
      const { status, output } = await runShell(script, folder, {
        ...QUICK_NPM,
        PROJECT,
        SCRATCH: temporaryFolder(),
      });
      expect(status, output).toBe(0);
      return output;
    };
    await expectSuccess(`rm -rf node_modules/{holdfast,.bin/holdfast,.package-lock.json} holdfast-data package.json package-lock.json
      echo {} > package.json
      ${sources[source]}`);
    const deployed = (root) => readdirSync(join(root, 'deploy'), { recursive: true });
    expect(deployed(join(folder, 'node_modules/holdfast'))).toEqual(deployed(PROJECT));

    const log = startShell('npx holdfast serve --port 0', folder);
    await log.printed(/holdfast verify .*\n/);
    const output = await expectSuccess(log.output.match(/^ +(?:source|npx|cp) .*$/gm).join('\n'));
    expect(output).toContain('refund/1');
    await expectSuccess('source holdfast-data/client.env; curl --fail --silent "$HOLDFAST_URL/openapi.json"');
    expect(
      await expectSuccess(
        'source holdfast-data/client.env; curl --fail --silent "$HOLDFAST_URL/verifier.html" | grep "<title>"',
      ),
    ).toContain('offline verifier');
    await log.interrupt();

    const imports = libraries.map(
      (name, i) => `import * as lib${i} from '${name}';\nconsole.log(Object.keys(lib${i}).length);\n`,
    );
    for (const file of ['uses.mjs', 'uses.mts']) writeFileSync(join(folder, file), imports.join(''));
    expect((await expectSuccess('node uses.mjs')).match(/^[1-9]\d*$/gm)).toHaveLength(libraries.length);
    await expectSuccess(
      '"$PROJECT/node_modules/.bin/tsc" --noEmit --strict --module nodenext --typeRoots "$PROJECT/node_modules/@types" --types node uses.mts',
    );
  },
);
