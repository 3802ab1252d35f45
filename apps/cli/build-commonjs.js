// Makes dist/commonjs from the compiled libraries, for a loader that cannot require an ES module, such as Jest's.
// Node's own `require` takes the "module-sync" condition, and so the same copy as `import`.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { posix } from 'node:path';
import { build } from 'esbuild';

const OUT = 'dist/commonjs';
const { exports, imports } = JSON.parse(readFileSync('package.json', 'utf8'));
const libraries = Object.entries(exports).filter(([, target]) => target.require);

// One file for all, so that an error from one library is an instance of the class that another exports.
const loaders = libraries.map(([name, target]) => `exports['${name}'] = () => require('${target.default}');`);
await build({
  stdin: { contents: loaders.join('\n'), resolveDir: '.' },
  outfile: `${OUT}/libraries.cjs`,
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  external: ['undici', '#zip'],
  // A recorded error has the name of its class.
  keepNames: true,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__filename' },
  banner: { js: "'use strict';" },
  logLevel: 'warning',
});
for (const [name, target] of libraries)
  writeFileSync(target.require.default, `module.exports = require('./libraries.cjs')['${name}']();\n`);

// TypeScript takes the same declarations for CommonJS under this file. Its older settings know no "#…" imports.
writeFileSync(`${OUT}/package.json`, '{ "type": "commonjs" }\n');
for (const name of readdirSync('dist/libs', { recursive: true }).filter((path) => path.endsWith('.d.ts'))) {
  const path = `libs/${name.replaceAll('\\', '/')}`;
  const text = readFileSync(`dist/${path}`, 'utf8').replaceAll(
    /(?<=from |import\()['"](#[\w/-]+)['"]/g,
    (_, id) => {
      const target = imports[id].node ?? imports[id];
      return `'./${posix.relative(posix.dirname(`dist/${path}`), target)}'`;
    },
  );
  mkdirSync(posix.dirname(`${OUT}/${path}`), { recursive: true });
  // A dependency that is only an ES module still gives its types, but under "node16" with a complaint.
  writeFileSync(`${OUT}/${path}`, text.replaceAll(/^.* from '(?!\.|node:)/gm, '// @ts-ignore\n$&'));
}
