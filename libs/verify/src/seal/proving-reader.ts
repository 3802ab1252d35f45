import {
  formatEntry,
  isMark,
  verifyReceipt,
  type EntryQuery,
  type ListedEntry,
  type LogReader,
  type ProvedEntry,
  type Receipt,
  type SealQuery,
} from '#anchor';
import type { Trust } from '#tlog';
import { checkEvidence, misbehaved } from '../problems/errors.js';

export const PAGE_SIZE = 1000;

interface Listing {
  readonly entries: ListedEntry[];
  /** False if the pages ran out before the listing or `stop` did. */
  readonly complete: boolean;
}

/** Listed entries are hints, to be proved before use. `stop` ends the listing after the page that holds its entry. */
export async function listPages(
  log: LogReader,
  query: EntryQuery,
  maxPages: number,
  { keep, stop }: Record<'keep' | 'stop', (listed: ListedEntry) => boolean>,
): Promise<Listing> {
  const entries: ListedEntry[] = [];
  let { after } = query;
  for (let pages = 0; pages < maxPages; pages++) {
    const page = await log.listEntries({ ...query, after, limit: PAGE_SIZE });
    entries.push(...page.entries.filter(keep));
    if (page.next === undefined || page.entries.some(stop)) return { entries, complete: true };
    after = page.next;
  }
  return { entries, complete: false };
}

/** The proof is kept, since it vouches for all earlier entries too, and so for the run's marks. */
export type ProvedSeal = ProvedEntry & Pick<Receipt, 'inclusion'>;

export function proveSeal(receipt: Receipt, trust: Trust): ProvedSeal {
  return { ...verifyReceipt(receipt, trust), inclusion: receipt.inclusion };
}

/** A log's answers, each proved against the trust file and compared with the question that was asked. */
export class ProvingReader {
  constructor(
    readonly log: LogReader,
    private readonly trust: Trust,
  ) {}

  async findSeal(query: SealQuery): Promise<ProvedSeal | undefined> {
    const receipt = await this.log.findSeal(query);
    if (receipt === undefined) return undefined;
    const { entry, index } = receipt;
    const members = ['root', 'recorder', 'run', 'manifest'] as const;
    if (isMark(entry) || members.some((name) => query[name] !== undefined && query[name] !== entry[name])) {
      throw misbehaved({ kind: 'wrong_seal_served', index, root: query.root });
    }
    return this.prove(receipt);
  }

  async proveListed({ index, entry }: ListedEntry): Promise<ProvedSeal> {
    const receipt = await this.log.readEntry(index);
    if (receipt?.index !== index || formatEntry(receipt.entry) !== formatEntry(entry)) {
      throw misbehaved({ kind: 'unproved_entry', index });
    }
    return this.prove(receipt);
  }

  private prove(receipt: Receipt): ProvedSeal {
    return checkEvidence({ kind: 'entry', index: receipt.index }, () => proveSeal(receipt, this.trust));
  }
}
