import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '../..');
const COMMENT = /^\s*(\/\/|\/?\*).*/gm;
const RE_EXPORT = /^export (?:type )?\{([^}]*)\} from .*/gm;
const DECLARATION = /^export (?:async |abstract )?(function\*?|const|class|interface|type) (\w+)/gm;

const words = (text) => text.match(/\w+/g) ?? [];
const projectOf = (path) => path.split('/src/')[0];
const isPublic = (path) => path.endsWith('/public.ts');

/** By name alone, so it misses an export whose name another file uses for something else. */
function deadExports(texts) {
  const files = Object.entries(texts).map(([path, text]) => {
    const code = text.replace(COMMENT, '');
    // Passing a name on is no use of it, except from a public.ts.
    return { path, code, uses: new Set(words(isPublic(path) ? code : code.replace(RE_EXPORT, ''))) };
  });
  return files
    .filter(({ path }) => path.includes('/src/') && !isPublic(path))
    .flatMap(({ path, code }) => {
      const isUsed = (name, scopeOf) =>
        files.some((other) => scopeOf(other.path) !== scopeOf(path) && other.uses.has(name));
      // A type that its own file uses may be part of a signature.
      const isInSignature = (kind, name) =>
        ['interface', 'type'].includes(kind) && words(code).filter((word) => word === name).length > 1;
      const declared = [...code.matchAll(DECLARATION)]
        .filter(([, kind, name]) => !isUsed(name, String) && !isInSignature(kind, name))
        .map(([, , name]) => name);
      const passedOn = [...(path.endsWith('/index.ts') ? code.matchAll(RE_EXPORT) : [])]
        .flatMap(([, names]) => names.match(/\w+(?=\s*(,|$))/g))
        .filter((name) => !isUsed(name, projectOf));
      return [...declared, ...passedOn].map((name) => `${path}: ${name}`);
    });
}

test('every export is used by another file, or is public', () => {
  const paths = ['apps', 'libs', 'test']
    .flatMap((top) =>
      readdirSync(join(ROOT, top), { recursive: true, encoding: 'utf8' }).map((path) => `${top}/${path}`),
    )
    .filter((path) => /\.(tsx?|js)$/.test(path));
  const texts = Object.fromEntries(paths.map((path) => [path, readFileSync(join(ROOT, path), 'utf8')]));
  expect(deadExports(texts)).toEqual([]);
});

test('a comment or an index.ts does not keep an export alive', () => {
  const texts = {
    'libs/a/src/a.ts': ['used', 'kept', 'dead'].map((name) => `export const ${name} = 1;`).join('\n'),
    'libs/a/src/index.ts': "export { used, dead } from './a.js';",
    'libs/a/src/public.ts': "export { kept } from './a.js';",
    'apps/b/src/b.ts': "// dead\nimport { used } from '#a';",
  };
  expect(deadExports(texts)).toEqual(['libs/a/src/a.ts: dead', 'libs/a/src/index.ts: dead']);
});
