// Packs the compiled CLI into a few files: loading its modules one by one would double the start-up time.
import { build } from 'esbuild';

await build({
  entryPoints: { holdfast: 'dist/apps/cli/src/main.js' },
  outdir: 'dist/bin',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  external: ['#server'],
  banner: {
    js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
