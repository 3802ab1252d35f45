import { parseReceipt, type ProvedEntry } from '#anchor';
import { isCutProofFile, type Trust } from '#tlog';
import { readersOf, type CheckedOptions } from '../options.js';
import { describeReceipt, describeSeal } from '../problems/describe-log.js';
import { checkEvidence, ProblemError, problemOf } from '../problems/errors.js';
import { entryFacts, fits, isDemandedRun, sealedBy, sealMismatch, type Subject } from './compare-seal.js';
import { proveSeal, ProvingReader, type ProvedSeal } from './proving-reader.js';
import { earlierSeals, searchLog, type Choice } from './search-log.js';

type AnchoredOptions = CheckedOptions & { readonly trust: Trust };

/** A proved entry, which has yet to be compared with the subject and the demands. */
export interface FoundEntry extends Choice {
  readonly source: 'receipt' | 'log';
  /** Of the same root and recorder, with another manifest. */
  readonly earlier?: readonly ProvedEntry[];
}

/**
 * From the receipt, or else the log. A receipt that was changed or contradicts the subject is evidence, and is never
 * passed over. One that was merely found and falls short of what is asked gives way to a seal in the log that does not.
 */
export async function findSeal(subject: Subject, options: AnchoredOptions): Promise<FoundEntry> {
  const { receipt, trust, offline } = options;
  if (receipt === undefined) return findInLogs(subject, options);

  const instead = async (cause = 'does not show all that is asked'): Promise<FoundEntry | undefined> => {
    if (!receipt.found || offline) return undefined;
    const found = await findInLogs(subject, options).catch((error: unknown) => void problemOf(error));
    if (found === undefined) return undefined;
    // The seal of the demanded run settles the matter, also when it is of another root.
    if (!isDemandedRun(found.entry.entry, options) && !fits(found.entry, subject, options)) return undefined;
    const note = `${describeReceipt(receipt.name)} ${cause}, so the seal was taken from the log`;
    return { ...found, notes: [note, ...found.notes] };
  };

  let entry: ProvedSeal;
  try {
    entry = checkEvidence({ kind: 'receipt', receipt: receipt.name }, () =>
      proveSeal(parseReceipt(receipt.text), trust),
    );
  } catch (error) {
    if (isCutProofFile(receipt.text)) {
      const found = await instead('is empty or cut short');
      if (found !== undefined) return found;
      throw new ProblemError({ kind: 'incomplete_receipt', receipt: receipt.name });
    }
    const fallsShort =
      error instanceof ProblemError && ['quorum_not_met', 'unknown_log'].includes(error.code);
    const found = fallsShort ? await instead() : undefined;
    if (found === undefined) throw error;
    return found;
  }
  const fallsShort = sealMismatch(entry, subject) === undefined && !fits(entry, subject, options);
  return (fallsShort ? await instead() : undefined) ?? { entry, source: 'receipt', notes: [] };
}

async function findInLogs(subject: Subject, options: AnchoredOptions): Promise<FoundEntry> {
  if (options.offline) throw new ProblemError({ kind: 'no_receipt' });
  const readers = readersOf(options, options.origin).map((log) => new ProvingReader(log, options.trust));
  if (readers.length === 0) throw new ProblemError({ kind: 'no_log_url' });

  const failures: unknown[] = [];
  const answers = await Promise.all(
    readers.map(async (reader) => {
      const choice = await searchLog(reader, subject, options).catch(
        (error: unknown) => void failures.push(error),
      );
      return choice === undefined ? [] : [{ ...choice, reader }];
    }),
  );
  const choices = answers.flat().sort((a, b) => sealedBy(a.entry) - sealedBy(b.entry));
  const fitting = choices.find(({ entry }) => fits(entry, subject, options));

  // One log that lies outweighs the others. One that is silent matters only if it might have held the seal.
  const failure = failures.find((error) => problemOf(error).standing === 'against');
  if (failure !== undefined || (fitting === undefined && failures.length > 0)) throw failure ?? failures[0];
  const choice = fitting ?? choices[0];
  if (choice === undefined) throw await notAnchored(subject, options);

  const notes = [
    ...choice.notes,
    ...failures.map((error) => `one log was not searched: ${problemOf(error, options.wording).message}`),
  ];
  const found = { entry: choice.entry, source: 'log', notes } as const;
  if (fitting === undefined || subject.files === undefined) return found;

  const { seals, more } = await earlierSeals(fitting.reader, fitting.entry, subject.files.manifest);
  notes.push(
    ...seals.map((seal) => `earlier, ${describeSeal(entryFacts(seal))} with this root and another manifest`),
  );
  if (more) notes.push('there may be more earlier seals with another manifest');
  return { ...found, earlier: seals };
}

async function notAnchored({ root }: Subject, options: CheckedOptions): Promise<ProblemError> {
  const { recorder, run, origin } = options;
  const extents = await Promise.all(readersOf(options, origin).map(async (log) => log.mirrorExtent?.()));
  const mirrors = extents.filter((extent) => extent !== undefined);
  return new ProblemError({ kind: 'not_anchored', root, recorder, run, mirrors });
}
