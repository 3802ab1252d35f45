import type { ListedEntry, ProvedEntry } from '#anchor';
import type { Demands } from '../options.js';
import { ProblemError } from '../problems/errors.js';
import { fits, isDemandedRun, looksFit, type Subject } from './compare-seal.js';
import { listPages, PAGE_SIZE, type ProvedSeal, type ProvingReader } from './proving-reader.js';

/** Anyone with a credential can seal a root again and again, so no search reads them all. */
const MAX_SEAL_PAGES = 10;
/** A run's seal comes after all its marks. */
const MAX_RUN_PAGES = 100;
const MAX_EARLIER_SEALS = 5;

export interface Choice {
  /** The earliest seal that fits or, failing that, the entry that best shows why none does. */
  readonly entry: ProvedSeal;
  readonly notes: readonly string[];
}

export async function searchLog(
  reader: ProvingReader,
  subject: Subject,
  demands: Demands,
): Promise<Choice | undefined> {
  const { recorder, run } = demands;
  const first = await reader.findSeal({ root: subject.root, recorder, run });
  if (first === undefined) {
    const entry = await nearestMiss(reader, subject, demands);
    return entry && { entry, notes: [] };
  }
  // A run has one seal. And if the first is only too late, so are all the others.
  if (run !== undefined || looksFit(first.entry, subject, demands)) return { entry: first, notes: [] };
  return searchLaterSeals(reader, first, subject, demands);
}

async function searchLaterSeals(
  reader: ProvingReader,
  first: ProvedSeal,
  subject: Subject,
  demands: Demands,
): Promise<Choice> {
  const { root } = subject;
  const manifest = subject.files?.manifest;
  const exact =
    manifest === undefined
      ? undefined
      : await reader.findSeal({ root, recorder: demands.recorder, manifest });
  const exactFits = exact !== undefined && looksFit(exact.entry, subject, demands);
  if (demands.requireManifest && (exactFits || exact === undefined))
    return { entry: exact ?? first, notes: [] };

  // No route selects by key, or for the lack of a manifest: those seals have to be read for.
  const end = exactFits ? exact.index : Infinity;
  const keep = ({ index, entry }: ListedEntry): boolean => index < end && looksFit(entry, subject, demands);
  const { entries, complete } = await listPages(reader.log, { root, after: first.index }, MAX_SEAL_PAGES, {
    keep,
    stop: (listed) => listed.index >= end || keep(listed),
  });
  if (entries[0] !== undefined) return { entry: await reader.proveListed(entries[0]), notes: [] };
  if (complete) return { entry: exact ?? first, notes: [] };

  const limit = MAX_SEAL_PAGES * PAGE_SIZE;
  if (exact === undefined || !fits(exact, subject, demands))
    throw new ProblemError({ kind: 'too_many_seals', limit });
  const note = `more than ${limit} entries have this root, and not all were read: an earlier seal may fit too`;
  return { entry: exact, notes: [note] };
}

async function nearestMiss(
  reader: ProvingReader,
  { root, statedRoot }: Subject,
  { recorder, run }: Demands,
): Promise<ProvedSeal | undefined> {
  if (run !== undefined) {
    const isSeal = ({ entry }: ListedEntry): boolean => isDemandedRun(entry, { recorder, run });
    const slot = await listPages(reader.log, { recorder, run }, MAX_RUN_PAGES, {
      keep: isSeal,
      stop: isSeal,
    });
    if (slot.entries[0] !== undefined) return reader.proveListed(slot.entries[0]);
  }
  const byAnother = recorder === undefined ? undefined : await reader.findSeal({ root });
  if (byAnother !== undefined) return byAnother;
  if (statedRoot !== undefined && statedRoot !== root) {
    const original = await reader.findSeal({ root: statedRoot, recorder });
    if (original !== undefined) return original;
  }
  const [mark] = (await reader.log.listEntries({ root, limit: 1 })).entries;
  return mark?.entry.root === root ? reader.proveListed(mark) : undefined;
}

/** The first few seals of this root that the same recorder made earlier, for other files. */
export async function earlierSeals(
  reader: ProvingReader,
  seal: ProvedEntry,
  manifest: string | undefined,
): Promise<{ seals: ProvedEntry[]; more: boolean }> {
  const { root, recorder } = seal.entry;
  const first = await reader.findSeal({ root, recorder });
  if (first === undefined || first.index >= seal.index) return { seals: [], more: false };

  const keep = ({ index, entry }: ListedEntry): boolean =>
    index < seal.index &&
    entry.root === root &&
    entry.recorder === recorder &&
    entry.manifest !== undefined &&
    entry.manifest !== manifest;
  let kept = 0;
  const { entries, complete } = await listPages(reader.log, { root, after: first.index }, MAX_SEAL_PAGES, {
    keep,
    stop: (listed) => listed.index >= seal.index || (keep(listed) && ++kept > MAX_EARLIER_SEALS),
  });
  const proved = keep(first) ? [first] : [];
  const shown = entries.slice(0, MAX_EARLIER_SEALS - proved.length);
  proved.push(...(await Promise.all(shown.map((listed) => reader.proveListed(listed)))));
  return { seals: proved, more: !complete || entries.length > shown.length };
}
