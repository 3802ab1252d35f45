// Where each bundle goes in the zip.
import { erasureName, foldName, JOURNAL_FILE, parseErasureName } from '#bundle';
import { isEvidenceName, type GivenBundle } from '#verify';
import { README_FILE, VERIFIER_FILE } from './write-zip.js';

const DEVICE = /^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))/i;

/**
 * Each keeps its folder's name, by which `audit` knows an altered run. Those that share one go into folders named
 * for their parents, or else numbered.
 */
export function zipPaths(bundles: readonly Pick<GivenBundle, 'segments'>[]): string[] {
  const names = bundles.map(({ segments }) => safeName(segments.at(-1) ?? ''));
  const uses = new Map([README_FILE, VERIFIER_FILE].map((name) => [foldName(name), 1]));
  // A run takes the names of its erasures with it.
  const keyOf = (name: string): string => foldName(parseErasureName(foldName(name))?.base ?? name);
  for (const name of names) uses.set(keyOf(name), (uses.get(keyOf(name)) ?? 0) + 1);

  const folders = new Map<string, { name: string; holds: Set<string> }>();
  const lastNumbers = new Map<string, number>();
  return names.map((name, i) => {
    const key = keyOf(name);
    if (uses.get(key) === 1) return name;
    const parent = safeName(bundles[i]!.segments.at(-2) ?? '');
    for (let n = lastNumbers.get(`${parent}/${key}`) ?? 1; ; n++) {
      const wanted = n === 1 ? parent : `${parent}-${n}`;
      const folder = folders.get(foldName(wanted)) ?? { name: wanted, holds: new Set() };
      if (uses.has(keyOf(wanted)) || folder.holds.has(key)) continue;
      folders.set(foldName(wanted), folder);
      folder.holds.add(key);
      lastNumbers.set(`${parent}/${key}`, n);
      return `${folder.name}/${name}`;
    }
  });
}

export function erasurePath(runPath: string, { segments }: Pick<GivenBundle, 'segments'>): string {
  return erasureName(runPath, parseErasureName(segments.at(-1)!)!.n);
}

/** One that every system can unpack, and that no reader takes for a bundle's file, a receipt or Finder's. */
function safeName(name: string): string {
  const safe = name
    .normalize('NFC')
    .replace(/[\\/:*?"<>|\p{Cc}\p{Cf}]|[. ]$|^\.(?=_)|^$/gu, '_')
    .replace(DEVICE, '_');
  const lower = safe.toLowerCase();
  return isEvidenceName(lower) || lower === JOURNAL_FILE ? `${safe}_` : safe;
}
