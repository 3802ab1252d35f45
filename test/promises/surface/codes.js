import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Where a code is made or declared. */
const CODE_SITES = [/\bcode: .*/g, /\bnew \w+Error\([^,]*/g, /\btype \w+Code = [^;]*/g];

/** Codes that never leave the process that makes them, and other words that stand where a code would. */
const INTERNAL = /\btype RefusalCode = [^;]*|'(no_connection|too_slow|bad_route|custom|code|string|pg)'/g;

const wordsIn = (text) => [...text.matchAll(/['"]([a-z]+(?:_[a-z]+)*)['"]/g)].map(([, word]) => word);

/**
 * The built files that must spell a subject's codes. The page only words the codes of others. The monitor is a subject
 * of its own, since the verifier names the log's faults with the same words.
 */
const SUBJECTS = {
  codes: /^(apps|libs)\W(?!web\W)/,
  'codes of the monitor': /^libs\Wmonitor\W/,
};

/**
 * Adds the codes of the command line, the monitor and a failed start, which no exported type lists. This shows only
 * that the built code still spells each one. With `inFull` any quoted word counts, so a code may move into a table.
 */
export function addCodes(surface, build, { inFull }) {
  for (const [subject, paths] of Object.entries(SUBJECTS)) {
    const [code, declarations] = ['.js', '.d.ts'].map((ending) => builtText(build, paths, ending));
    const spelled = new Set(wordsIn(code));
    const words = inFull ? spelled : wordsAtSites(code + declarations).filter((word) => spelled.has(word));
    surface.add(subject, ...words);
  }
}

function wordsAtSites(text) {
  const external = text.replace(INTERNAL, '');
  const sites = CODE_SITES.flatMap((site) => external.match(site) ?? []);
  return sites.flatMap((site) => wordsIn(site.startsWith('code: ') ? site.split(',')[0] : site));
}

function builtText(build, paths, ending) {
  const dist = join(build.folder, 'dist');
  return readdirSync(dist, { recursive: true })
    .filter((path) => paths.test(path) && path.endsWith(ending))
    .map((path) => readFileSync(join(dist, path), 'utf8'))
    .join('\n');
}
