#!/usr/bin/env node
// The `holdfast` program. The command line is one packed file, run from the code that V8 compiled at build time;
// another version of V8 just compiles it again. A small `verify` takes 113 ms of CPU this way, 157 ms from the packed
// file alone, and 379 ms from separate modules. Node's own start is 47 ms of each.
import fs = require('node:fs');
import path = require('node:path');
import vm = require('node:vm');

// A hook starts twice for each tool call, and needs the policy's evaluator packed, which would slow the others' start.
// One that only sends its event to a collector starts a sixth sooner without the evaluator and the recorder.
const [command, ...args] = process.argv.slice(2);
const isEvent =
  command === 'hook' && !args.some((word) => /^(-h|--help|--print-config|--seal|--background)$/.test(word));
const hasCollector = args.some((word) => /^--collector(=|$)/.test(word));
// `verify` has a pack too, so that no other command adds to its start.
const general = command === 'verify' ? 'verify' : 'commands';
const NAME = !isEvent ? general : hasCollector ? 'hook-collector' : 'hook';
const PACK = path.join(__dirname, `${NAME}.js`);
const CODE_CACHE = path.join(__dirname, `${NAME}.cache`);

function launch(cachedData?: Buffer): vm.Script {
  const script = new vm.Script(fs.readFileSync(PACK, 'latin1'), { filename: PACK, cachedData });
  // A script from a code cache cannot import for itself.
  script.runInThisContext()(require, __filename, (specifier: string) => import(specifier));
  return script;
}

if (require.main === module) launch(fs.readFileSync(CODE_CACHE));

/** For the build: runs the command in `process.argv`, and adds what V8 compiled for it to the cache. */
export = function writeCodeCache(): void {
  const script = launch(fs.existsSync(CODE_CACHE) ? fs.readFileSync(CODE_CACHE) : undefined);
  process.on('exit', () => fs.writeFileSync(CODE_CACHE, script.createCachedData()));
};
