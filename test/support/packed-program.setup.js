// A global set-up: a copy of the built program, in which a log starts in 0.8 s of CPU in place of 3.2.
// The suites start hundreds. It runs the same compiled code, but:
// - the server, the witness and the collector are each packed into one file with their dependencies, and have a V8 code cache;
// - it runs under V8_FLAGS.
// A test of either uses SHIPPED_BIN.
import { appendFileSync, copyFileSync, cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { cachedFolder, PROJECT } from './cached-folder.js';
import { startCollector } from './collector-process.js';
import { isNotInstalled } from './example-packages.js';
import { startLog } from './log-process.js';
import { V8_FLAGS } from './v8-flags.js';
import { startWitness } from './witness-process.js';

const LOADER = join(import.meta.dirname, 'packed-loader.cjs');
const MANIFEST = join(PROJECT, 'package.json');
const PACKED = ['server', 'witness', 'collector'];
const COPIED = ['dist/bin', 'dist/embedded-template.zip', 'dist/web', 'examples', 'migrations'];
// PGlite reads files beside its own. The others are what Nest would load if they were installed.
const UNPACKED = [
  '@electric-sql/pglite',
  '@fastify/multipart',
  '@fastify/view',
  '@nestjs/microservices',
  '@nestjs/platform-express',
  '@nestjs/websockets',
  'class-transformer',
  'class-validator',
];

export default async function setUp() {
  const built = ['dist', 'examples', 'migrations']
    .flatMap((path) => entriesUnder(join(PROJECT, path)))
    .filter((entry) => entry.isFile() && !entry.name.endsWith('.cache'))
    .map((entry) => join(entry.parentPath, entry.name));
  const inputs = [
    import.meta.filename,
    join(import.meta.dirname, 'v8-flags.js'),
    LOADER,
    MANIFEST,
    join(PROJECT, 'package-lock.json'),
    ...built,
  ];
  process.env.TEST_PACKED_PROGRAM = await cachedFolder('program', inputs, makeProgram);
}

function entriesUnder(folder) {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => isNotInstalled(name))
    .flatMap((entry) => (entry.isDirectory() ? entriesUnder(join(folder, entry.name)) : entry));
}

async function makeProgram(folder) {
  for (const path of COPIED)
    cpSync(join(PROJECT, path), join(folder, path), { recursive: true, filter: isNotInstalled });
  copyFileSync(LOADER, join(folder, 'dist/loader.cjs'));

  const manifest = JSON.parse(readFileSync(MANIFEST, 'utf8'));
  await Promise.all(PACKED.map((name) => pack(name, manifest.imports[`#${name}`], folder)));
  const imports = Object.fromEntries(PACKED.map((name) => [`#${name}`, `./dist/${name}.js`]));
  imports['#zip'] = manifest.imports['#zip'];
  cpSync(join(PROJECT, imports['#zip']), join(folder, imports['#zip']));
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, imports }));

  // At the end, since V8 would refuse the command line's own code cache under other flags.
  const program = join(folder, 'dist/bin/holdfast.cjs');
  appendFileSync(program, `\nrequire('node:v8').setFlagsFromString('${V8_FLAGS.join(' ')}');\n`);
  await fillCodeCaches(program);
}

async function pack(name, entry, folder) {
  const options = { absWorkingDir: PROJECT, entryPoints: [entry], platform: 'node', logLevel: 'warning' };
  await build({
    ...options,
    outfile: join(folder, `dist/${name}.pack.js`),
    bundle: true,
    format: 'cjs',
    external: UNPACKED,
    // Nest and the OpenAPI document go by the names of classes.
    keepNames: true,
    minifyWhitespace: true,
    // A script from a code cache cannot import.
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'packUrl' },
    banner: { js: '(function (module, require, packUrl) { "use strict";' },
    footer: { js: '})' },
  });
  const { metafile } = await build({ ...options, format: 'esm', write: false, metafile: true });
  const names = Object.values(metafile.outputs)[0].exports.join(', ');
  const source = `import loadPack from './loader.cjs';\nexport const { ${names} } = loadPack('${name}');\n`;
  writeFileSync(join(folder, `dist/${name}.js`), source);
}

/** V8 compiles a function when it is first called, so each cache is written as a real run ends. */
async function fillCodeCaches(program) {
  const log = await startLog({ program });
  try {
    const witness = await startWitness({ program, logs: log.trustPath });
    await fetch(`${log.url}/roots`, {
      method: 'POST',
      headers: { authorization: `Bearer ${log.token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ root: '0'.repeat(64) }),
    });
    const collector = await startCollector({ program, log });
    await fetch(`${collector.url}/runs`, { method: 'POST' });
    await collector.stop();
    await collector.remove();
    await Promise.all([log.stop(), witness.stop()]);
    await witness.remove();
  } finally {
    await log.remove();
  }
}
