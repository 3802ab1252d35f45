// The proofs that let a bundle be checked with no log: its receipt, and those of its marks.
import { formatEntry, formatReceipt, isMark, parseReceipt } from '#anchor';
import { utf8, type Trust } from '#tlog';
import { gatherMarkProofs } from '../marks/gather.js';
import { MarkProofsReader } from '../marks/proofs-file.js';
import { walkMarks } from '../marks/walk.js';
import { readersOf, type CheckedOptions } from '../options.js';
import { checkEvidence, misbehaved, ProblemError, problemOf, VerifyError } from '../problems/errors.js';
import type { Problem } from '../problems/problem.js';
import { findSeal } from '../seal/find-seal.js';
import { proveSeal, type ProvedSeal } from '../seal/proving-reader.js';
import { ignoreBundleError, type Claim } from './claims.js';
import type { GivenBundle, GivenReceipt } from './given.js';

export interface Proofs {
  readonly receipt?: GivenReceipt;
  readonly markProofs?: Uint8Array;
  /** What the receipt proves, if it is accepted. It need not be a seal of the bundle. */
  readonly seal?: ProvedSeal;
  readonly lack?: { readonly what: 'receipt' | 'marks'; readonly problem: Problem };
}

type AnchoredOptions = CheckedOptions & { readonly trust: Trust };

/**
 * Those at hand, or the log's where they are missing or fall short. The seal is looked for by the root that the bundle
 * states, so a run that was changed is packed with the proof of that.
 */
export async function gatherProofs(
  given: GivenBundle,
  claim: Claim,
  options: AnchoredOptions,
): Promise<Proofs> {
  const atHand = await given.markProofs?.read().catch(ignoreBundleError);
  let found: Required<Pick<Proofs, 'receipt' | 'seal'>>;
  try {
    found = await provedReceipt(given, claim, options);
  } catch (error) {
    const lack = { what: 'receipt', problem: problemOf(error, options.wording) } as const;
    // Whoever gets it may have a trust file that accepts it.
    return given.receipt ? { receipt: given.receipt, markProofs: atHand } : { lack };
  }

  const { seal } = found;
  if (isMark(seal.entry) || seal.entry.previous === undefined) return found;
  if (atHand && (await provesMarks(atHand, seal))) return { ...found, markProofs: atHand };
  try {
    if (options.offline)
      throw new VerifyError('marks_unavailable', 'none are at hand, and offline the log is not asked');
    const [log] = readersOf(options, seal.checkpoint.origin);
    if (log === undefined) throw new ProblemError({ kind: 'marks_without_url' });
    return { ...found, markProofs: utf8((await gatherMarkProofs(seal, log, options.trust))!) };
  } catch (error) {
    return { ...found, lack: { what: 'marks', problem: problemOf(error, options.wording) } };
  }
}

async function provedReceipt(
  { receipt }: GivenBundle,
  { root, manifest }: Claim,
  options: AnchoredOptions,
): Promise<{ receipt: GivenReceipt; seal: ProvedSeal }> {
  const offline = options.offline || root === undefined;
  const { entry, source } = await findSeal(
    { root: root ?? '', files: { manifest } },
    { ...options, receipt, offline },
  );
  if (source === 'receipt') return { receipt: receipt!, seal: entry };

  const { index, checkpoint } = entry;
  const served = await readersOf(options, checkpoint.origin)[0]?.readEntry(index);
  if (served?.index !== index || formatEntry(served.entry) !== formatEntry(entry.entry))
    throw misbehaved({ kind: 'unproved_entry', index });
  const text = formatReceipt(served);
  const seal = checkEvidence({ kind: 'entry', index }, () => proveSeal(parseReceipt(text), options.trust));
  return { receipt: { text }, seal };
}

/** A file that shows something wrong with the marks themselves is as good as the log's. */
async function provesMarks(file: Uint8Array, seal: ProvedSeal): Promise<boolean> {
  try {
    const reader = new MarkProofsReader(seal, { text: new TextDecoder().decode(file) });
    for await (const _mark of walkMarks(seal, reader));
    reader.end();
    return true;
  } catch (error) {
    return problemOf(error).detail?.kind !== 'bad_mark_proofs';
  }
}
