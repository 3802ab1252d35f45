// Makes dist/bin from the compiled command line: see src/launcher.cts.
import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { decodeDescriptors } from './build-descriptors.js';

const WARM_UP_POLICY = String.raw`
schema_version = 2
default = "allow"

[[rules]]
id = "warm-up"
tool_pattern = "bash"
when = 'has(args.command) && (args.command.matches("^rm\\s+-[a-z]*f") || args.command.contains("sudo") || size(args) > 9)'
verdict = "block"
reason = "warm-up"
`;

/** No module of ours is imported for its effects alone, so a pack can leave out those of a library that it never uses. */
const dropUnusedModules = {
  name: 'drop-unused-modules',
  setup(build) {
    build.onResolve({ filter: /^[.#]/ }, async ({ path, pluginData, ...from }) => {
      if (pluginData || !from.importer.startsWith(resolve('dist'))) return undefined;
      const { kind, resolveDir } = from;
      return { ...(await build.resolve(path, { kind, resolveDir, pluginData: true })), sideEffects: false };
    });
  },
};

const HOOK_OPTIONS = {
  external: ['undici'],
  minify: true,
  // The cache library only times its entries by it, and the real one takes 1 ms to load.
  define: { performance: 'Date' },
  plugins: [dropUnusedModules, decodeDescriptors],
};

const onlyVerify = {
  name: 'only-verify',
  setup(build) {
    const contents = "import { addVerify } from './verify.js'; export const commands = [addVerify];";
    build.onLoad({ filter: /commands[/\\]index\.js$/ }, () => ({ contents }));
  },
};

const external = ['#server', '#witness', '#collector', '#zip', 'undici', '@bufbuild/*'];

mkdirSync('dist/bin', { recursive: true });
await Promise.all([
  pack('commands', 'main.js', { external }),
  pack('verify', 'main.js', { external, plugins: [onlyVerify] }),
  pack('hook', 'hook/folder-main.js', HOOK_OPTIONS),
  pack('hook-collector', 'hook/collector-main.js', HOOK_OPTIONS),
]);
copyFileSync('dist/apps/cli/src/launcher.cjs', 'dist/bin/holdfast.cjs');
copyFileSync('dist/apps/cli/src/setup/server-main.js', 'dist/bin/server-main.js');
chmodSync('dist/bin/holdfast.cjs', 0o755);

// V8 compiles a function when it is first called, so each cache is taken after real work.
warmUp(['verify', 'examples/refund-run', '--unanchored']);
warmUp(['show', 'examples/refund-run']);
warmUpHook();
// An event that is not recorded, since the build has no collector to send one to.
warmUp(['hook', 'claude-code', '--collector', 'http://127.0.0.1:0'], '{"hook_event_name":"Notification"}');

async function pack(name, entry, options) {
  const { outputFiles } = await build({
    entryPoints: [`dist/apps/cli/src/${entry}`],
    bundle: true,
    write: false,
    format: 'cjs',
    platform: 'node',
    target: 'node20',
    minifyWhitespace: true,
    banner: { js: '(function (require, __filename, importFromPackage) {' },
    footer: { js: '})' },
    logLevel: 'warning',
    ...options,
    define: { 'import.meta.url': '__filename', ...options.define },
  });
  const code = outputFiles[0].text
    .replaceAll(/\bimport\((?="#|"undici")/g, 'importFromPackage(')
    // Loading it takes over 1 ms, and most hooks make no use of it.
    .replaceAll(
      'require("node:fs/promises")',
      'new Proxy({},{get:(_,name)=>require("node:fs").promises[name]})',
    )
    // The launcher reads it as ASCII. esbuild has escaped all but regular expressions and comments.
    .replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  writeFileSync(`dist/bin/${name}.js`, code);
  rmSync(`dist/bin/${name}.cache`, { force: true });
}

function warmUp(args, input = '') {
  const { PATH, SystemRoot } = process.env;
  // Commander reads the arguments otherwise if it sees -e.
  const script = `process.execArgv = []; require('./dist/bin/holdfast.cjs')()`;
  return execFileSync(process.execPath, ['-e', script, 'holdfast', ...args], {
    input,
    encoding: 'utf8',
    env: { PATH, SystemRoot },
  });
}

/** Each of these adds to the cache. */
function warmUpHook() {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-build-'));
  try {
    const policy = join(folder, 'policy.toml');
    writeFileSync(policy, WARM_UP_POLICY);
    const call = { session_id: 'a', tool_use_id: 'b', tool_name: 'Bash', tool_input: { command: 'ls' } };
    for (const hook_event_name of ['PreToolUse', 'PostToolUse']) {
      const event = JSON.stringify({ hook_event_name, ...call });
      const reply = warmUp(['hook', 'claude-code', '--out', folder, '--policy', policy], event);
      if (reply.trim() !== '{}') throw new Error(`the packed hook answered ${reply}`);
    }
  } finally {
    rmSync(folder, { recursive: true });
  }
}
