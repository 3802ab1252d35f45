import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Where a code is made or declared. */
const CODE_SITES = [/\bcode: .*/g, /\bnew \w+Error\([^,]*/g, /\btype \w+Code = [^;]*/g];

/** Codes that never leave the process that makes them, and other words that stand where a code would. */
const INTERNAL = /\btype RefusalCode = [^;]*|'(no_connection|too_slow|bad_route|custom|code|string|pg)'/g;

const wordsIn = (text) => [...text.matchAll(/['"]([a-z]+(?:_[a-z]+)*)['"]/g)].map(([, word]) => word);

/**
 * Adds the codes of the command line, the monitor and a failed start, which no exported type lists. This shows only
 * that the built code still spells each one. With `inFull` any quoted word counts, so a code may move into a table.
 */
export function addCodes(surface, build, { inFull }) {
  const [code, declarations] = ['.js', '.d.ts'].map((ending) => builtText(build, ending));
  const spelled = new Set(wordsIn(code));
  if (inFull) return surface.add('codes', ...spelled);
  const text = (code + declarations).replace(INTERNAL, '');
  const sites = CODE_SITES.flatMap((site) => text.match(site) ?? []);
  const firstWords = (site) => (site.startsWith('code: ') ? wordsIn(site.split(',')[0]) : wordsIn(site));
  surface.add('codes', ...sites.flatMap(firstWords).filter((word) => spelled.has(word)));
}

/** But for the page, which only words the codes of others. */
function builtText(build, ending) {
  const dist = join(build.folder, 'dist');
  return readdirSync(dist, { recursive: true })
    .filter((path) => /^(apps|libs)\W(?!web\W)/.test(path) && path.endsWith(ending))
    .map((path) => readFileSync(join(dist, path), 'utf8'))
    .join('\n');
}
