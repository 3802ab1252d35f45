// Makes dist/bin from the compiled command line: see src/launcher.cts.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const { outputFiles } = await build({
  entryPoints: ['dist/apps/cli/src/main.js'],
  bundle: true,
  write: false,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  minifyWhitespace: true,
  external: ['#server', '#witness', '#collector', 'undici', '@bufbuild/*'],
  define: { 'import.meta.url': '__filename' },
  banner: { js: '(function (require, __filename, importFromPackage) {' },
  footer: { js: '})' },
  logLevel: 'warning',
});

mkdirSync('dist/bin', { recursive: true });
writeFileSync(
  'dist/bin/commands.js',
  outputFiles[0].text.replaceAll(/\bimport\((?="#|"undici")/g, 'importFromPackage('),
);
copyFileSync('dist/apps/cli/src/launcher.cjs', 'dist/bin/holdfast.cjs');
chmodSync('dist/bin/holdfast.cjs', 0o755);

// V8 compiles a function when it is first called, so the cache is taken after a real verification.
const warmUp = `process.argv.push('holdfast', 'verify', 'examples/refund-run', '--unanchored');
  require('./dist/bin/holdfast.cjs')();`;
const { PATH, SystemRoot } = process.env;
execFileSync(process.execPath, { input: warmUp, env: { PATH, SystemRoot } });
