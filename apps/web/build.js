// Makes dist/web from the compiled libraries. Each page is one file, so it works from disk and under any path.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const packages = new Set();

async function bundle(entry, define) {
  const { outputFiles, metafile } = await build({
    entryPoints: [`apps/web/src/${entry}`],
    bundle: true,
    write: false,
    minify: true,
    metafile: true,
    target: ['chrome123', 'firefox120', 'safari17.5'],
    legalComments: 'none',
    define,
    logLevel: 'warning',
  });
  for (const [path, { bytesInOutput }] of Object.entries(Object.values(metafile.outputs)[0].inputs)) {
    const folder = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0];
    if (folder && bytesInOutput > 0) packages.add(folder);
  }
  const [{ text }] = outputFiles;
  if (/<!--|<\/(?:script|style)/i.test(text)) throw new Error(`${entry} cannot stand inside an HTML element`);
  return text;
}

const [style, worker] = await Promise.all([bundle('styles/index.css'), bundle('verify/worker/main.ts')]);
const [page, verifier] = await Promise.all(
  ['page.tsx', 'verifier.tsx'].map((entry) => bundle(entry, { WORKER_SOURCE: JSON.stringify(worker) })),
);

const hashOf = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
const icon = encodeURIComponent(readFileSync('apps/web/icon.svg', 'utf8'));
const licences = [...packages]
  .sort((a, b) => a.localeCompare(b, 'en'))
  .map((folder) => `${folder.split('node_modules/').at(-1)}\n${readFileSync(`${folder}/LICENSE`, 'utf8')}`);

function writePage(name, title, script, mayReach) {
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    `connect-src ${mayReach}`,
    'worker-src blob:',
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
  ].join('; ');
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>${title}</title>
<link rel="icon" href="data:image/svg+xml,${icon}">
<style>${style}</style>
<body>
<noscript>This page checks proofs in your browser, which needs JavaScript.</noscript>
<div id="page"></div>
<script>${script}</script>
<!-- Holdfast is licensed under Apache-2.0. This file also holds:\n\n${licences.join('\n')}-->
`;
  writeFileSync(`dist/web/${name}.html`, html);
  writeFileSync(`dist/web/${name}.csp`, policy);
}

mkdirSync('dist/web', { recursive: true });
writePage('index', 'Holdfast', page, "'self'");
writePage('verifier', 'Holdfast offline verifier', verifier, "'none'");
