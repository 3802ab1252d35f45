import { isMark, splitSignature, type Entry, type ListedEntry, type ProvedEntry } from '#anchor';
import { toBase64 } from '#tlog';
import { demandedKeys, type Demands } from '../options.js';
import type { EntryFacts, ProblemDetail, SealMismatch } from '../problems/problem.js';
import { formatTime } from '../time.js';

/** What a seal is wanted for. */
export interface Subject {
  readonly root: string;
  /** The root that the bundle's own root file states. */
  readonly statedRoot?: string;
  /** Absent where manifests are not compared: for a bare root, and with `rootOnly`. */
  readonly files?: { readonly manifest: string | undefined };
}

export function entryFacts({ index, entry }: ListedEntry): EntryFacts {
  const { time, recorder, run, events, root, manifest } = entry;
  return { index, time: formatTime(time), recorder, run, events, root, manifest };
}

/** Why this entry is no seal of the subject at all. */
export function sealMismatch(listed: ListedEntry, subject: Subject): SealMismatch | undefined {
  const { root, statedRoot, files } = subject;
  if (isMark(listed.entry)) return { kind: 'not_a_seal', entry: entryFacts(listed) };
  if (listed.entry.root !== root)
    return { kind: 'root_mismatch', entry: entryFacts(listed), root, statedRoot };
  if (fitsManifest(listed.entry, subject)) return undefined;
  return { kind: 'manifest_mismatch', entry: entryFacts(listed), manifest: files?.manifest };
}

/** Each demand that the seal does not meet. */
export function unmetDemands(seal: ProvedEntry, demands: Demands): ProblemDetail[] {
  const { origin, before } = demands;
  const { origin: found, witnessedAt } = seal.checkpoint;
  const unmet: ProblemDetail[] = [];
  if (origin !== undefined && origin !== found) unmet.push({ kind: 'wrong_origin', found, expected: origin });
  unmet.push(...unmetByEntry(seal.entry, demands));
  if (before !== undefined && sealedBy(seal) > before) {
    unmet.push({
      kind: 'too_late',
      time: formatTime(seal.entry.time),
      witnessedTime: witnessedAt === undefined ? undefined : formatTime(witnessedAt * 1000),
      before: formatTime(before),
    });
  }
  return unmet;
}

/** Goes by an entry's text alone, so that a search need prove only the one that it chooses. */
export function looksFit(entry: Entry, subject: Subject, demands: Demands): boolean {
  return (
    !isMark(entry) &&
    entry.root === subject.root &&
    fitsManifest(entry, subject) &&
    unmetByEntry(entry, demands).length === 0
  );
}

export function fits(seal: ProvedEntry, subject: Subject, demands: Demands): boolean {
  return sealMismatch(seal, subject) === undefined && unmetDemands(seal, demands).length === 0;
}

export function isDemandedRun(entry: Entry, { recorder, run }: Demands): boolean {
  return run !== undefined && !isMark(entry) && entry.recorder === recorder && entry.run === run;
}

/** The first millisecond by which the seal is known to have existed. Witnesses state whole seconds. */
export function sealedBy({ entry, checkpoint }: ProvedEntry): number {
  return checkpoint.witnessedAt === undefined ? entry.time + 1 : (checkpoint.witnessedAt + 1) * 1000;
}

function fitsManifest({ manifest }: Entry, { files }: Subject): boolean {
  return files === undefined || manifest === undefined || manifest === files.manifest;
}

export function unmetByEntry(
  entry: Entry,
  { recorder, run, recorderKey, requireManifest }: Demands,
): ProblemDetail[] {
  const unmet: ProblemDetail[] = [];
  if (recorder !== undefined && entry.recorder !== recorder) {
    unmet.push({ kind: 'wrong_recorder', found: entry.recorder, expected: recorder });
  } else if (run !== undefined && entry.run !== run) {
    unmet.push({ kind: 'wrong_run', recorder: entry.recorder, found: entry.run, expected: run });
  }
  const keys = demandedKeys({ recorderKey });
  if (keys !== undefined) {
    const signer = signerOf(entry);
    if (signer === undefined) unmet.push({ kind: 'unsigned_seal' });
    else if (!keys.includes(signer))
      // The demanded keys are not quoted, since one may be a private key given by mistake.
      unmet.push({ kind: 'wrong_recorder_key', found: signer, keysDemanded: keys.length });
  }
  if (requireManifest && entry.manifest === undefined) unmet.push({ kind: 'no_manifest' });
  return unmet;
}

/** The key that an entry names. Its signature is not checked here. */
export function signerOf({ signature }: Entry): string | undefined {
  return signature && toBase64(splitSignature(signature).publicKey);
}
