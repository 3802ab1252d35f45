// Part of the packed program (see packed-program.setup.js): runs one pack from the code that V8 compiled for it.
const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const v8 = require('node:v8');
const { Script } = require('node:vm');

module.exports = function loadPack(name) {
  const filename = path.join(__dirname, `${name}.pack.js`);
  const cache = path.join(__dirname, `${name}.cache`);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
  if (cachedData === undefined) {
    // V8 takes a cache only under the flags that it was made with, and the server changes some.
    v8.setFlagsFromString = () => {};
    process.once('exit', () => writeFileSync(cache, script.createCachedData()));
  }
  const pack = {};
  script.runInThisContext()(pack, require, pathToFileURL(filename).href);
  return pack.exports;
};
