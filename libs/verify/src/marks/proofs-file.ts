// The proofs of a run's marks, as a file beside its bundle.
//
// The left-hand hashes of an entry's inclusion proof are the complete subtrees that hold all earlier entries, whatever
// the size of the tree. So the seal's receipt vouches for the subtree that holds the last mark, that mark's proof for
// the one that holds the mark before, and so on. The file needs no checkpoint, and fits every receipt of its seal.
import {
  AnchorError,
  formatEntry,
  parseEntry,
  RECEIPT_EXTENSION,
  verifyStatement,
  type Entry,
  type ProvedEntry,
} from '#anchor';
import {
  inclusionSpans,
  leafHash,
  MAX_PROOF_HASHES,
  parseHash,
  TlogError,
  toBase64,
  verifyInclusion,
  type Span,
} from '#tlog';
import { checkEvidence, ProblemError } from '../problems/errors.js';
import type { MarkProofsFault } from '../problems/problem.js';
import type { ProvedSeal } from '../seal/proving-reader.js';
import type { MarkSource, ProvedMark } from './walk.js';

/** After the name of the bundle's folder. No run's name may hold a receipt's extension, and no receipt ends in this. */
export const MARK_PROOFS_EXTENSION = `${RECEIPT_EXTENSION}-marks`;
/** That of a bundle's file. A mark takes 200 to 800 bytes. */
export const MAX_MARK_PROOFS_LENGTH = 256 * 2 ** 20;

const HEADER = 'holdfast/marks/v1';
const ENTRY_HEADER = 'holdfast/entry/v1';
/** More than an entry and its proof can have. */
const MAX_MARK_LINES = 16 + MAX_PROOF_HASHES;

interface Subtree extends Span {
  readonly hash: Uint8Array;
}

export function formatProofsHeader({ index, checkpoint }: ProvedEntry): string {
  return `${HEADER}\nlog ${checkpoint.origin}\nseal ${index}\n`;
}

export function formatMarkProof(entry: Entry, proof: readonly Uint8Array[]): string {
  return `\n${formatEntry(entry)}${proof.map((hash) => `${toBase64(hash)}\n`).join('')}`;
}

/** Of the complete subtrees that hold the entries before `later`, the one that holds `index`. */
export function subtreeHolding(index: number, later: number): Span {
  return inclusionSpans(later, later + 1).find(({ start }) => start <= index)!;
}

/** The nodes of an entry's inclusion proof within a subtree, by their place in the log. */
export function spansWithin({ start, end }: Span, index: number): Span[] {
  return inclusionSpans(index - start, end - start).map((span) => ({
    start: start + span.start,
    end: start + span.end,
  }));
}

/** Gives a mark only once it is proved. Whatever is wrong with the file is `bad_mark_proofs`, which accuses nobody. */
export class MarkProofsReader implements MarkSource {
  private readonly lines: Iterator<string, undefined>;
  private line: string | undefined;
  /** Together they hold every entry before the one last proved. The earliest comes first. */
  private readonly earlier: Subtree[] = [];

  constructor(
    private readonly seal: ProvedSeal,
    private readonly file: { readonly text: string; readonly name?: string },
  ) {
    if (file.text.length > MAX_MARK_PROOFS_LENGTH) this.refuse({ kind: 'too_long' });
    this.lines = linesOf(file.text);
    this.take();
    for (const expected of linesOf(formatProofsHeader(seal))) {
      if (this.take() !== expected)
        this.refuse({ kind: expected === HEADER ? 'other_format' : 'other_seal' });
    }
    this.keepEarlier(seal.index, inclusionSpans(seal.index, seal.checkpoint.size), seal.inclusion);
  }

  next(index: number): ProvedMark {
    if (this.line === undefined) this.refuse({ kind: 'cut_short', index });
    let subtree = this.earlier.pop()!;
    while (subtree.start > index) subtree = this.earlier.pop()!;

    const { entry, proof } = this.takeProved(subtree, index) ?? this.refuse({ kind: 'not_proved', index });
    this.keepEarlier(index, spansWithin(subtree, index), proof);
    const { checkpoint } = this.seal;
    const recorderKey = checkEvidence({ kind: 'mark', index }, () =>
      verifyStatement(checkpoint.origin, entry),
    );
    return { index, entry, checkpoint, recorderKey };
  }

  /** Call it after the last mark. */
  end(): void {
    if (this.line !== undefined) this.refuse({ kind: 'runs_on' });
  }

  private takeProved(
    { start, end, hash }: Subtree,
    index: number,
  ): { entry: Entry; proof: Uint8Array[] } | undefined {
    const lines = [this.take()!];
    while (this.line !== undefined && this.line !== ENTRY_HEADER && lines.length < MAX_MARK_LINES)
      lines.push(this.take()!);
    const hashes = lines.splice(lines.length - Math.round(Math.log2(end - start)));
    const proof = hashes.flatMap((line) => parseHash(line) ?? []);
    const leaf = `${lines.join('\n')}\n`;
    try {
      verifyInclusion({ size: end - start, hash }, index - start, leafHash(leaf), proof);
      return { entry: parseEntry(leaf), proof };
    } catch (error) {
      if (error instanceof TlogError || error instanceof AnchorError) return undefined;
      throw error;
    }
  }

  private keepEarlier(index: number, spans: readonly Span[], proof: readonly Uint8Array[]): void {
    const nodes = spans.map((span, i) => ({ ...span, hash: proof[i]! }));
    this.earlier.push(...nodes.filter(({ start }) => start < index).reverse());
  }

  private take(): string | undefined {
    const { line } = this;
    this.line = this.lines.next().value;
    return line;
  }

  private refuse(fault: MarkProofsFault): never {
    throw new ProblemError({ kind: 'bad_mark_proofs', file: this.file.name, fault });
  }
}

/** One at a time, less blank lines and what saving adds: a byte order mark, CR, and spaces at the ends. */
function* linesOf(text: string): Generator<string, undefined> {
  for (const [line] of text.matchAll(/\S[^\r\n]*/g)) yield line.trimEnd();
}
