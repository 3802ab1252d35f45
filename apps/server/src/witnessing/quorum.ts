import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import {
  formatSignatureLine,
  parseCheckpoint,
  quorumTime,
  signaturesBy,
  verifyCosignature,
  type Cosigned,
  type Note,
  type NoteSignature,
  type TrustedWitness,
  type TrustFile,
} from '#tlog';

/** Bounds the work that a note full of false lines can cause. */
const LINES_TRIED = 4;

/** A line that has been verified. */
export interface Cosignature extends Cosigned {
  readonly line: NoteSignature;
}

/** The log's own witnesses, and what counts as enough of them. */
export class Quorum {
  // Verifying an ML-DSA signature takes 2 ms, and one checkpoint serves many receipts.
  private readonly times = new LRUCache<string, number>({ max: 4096 });

  constructor(private readonly trust: TrustFile) {}

  get witnesses(): readonly TrustedWitness[] {
    return this.trust.witnesses;
  }

  /** The witnessed time, if these meet the quorum. */
  timeOf(cosigned: readonly Cosigned[]): number | undefined {
    return quorumTime(this.trust, cosigned);
  }

  isMetBy(witnesses: readonly string[]): boolean {
    return this.timeOf(witnesses.map((witness) => ({ witness, time: 1 }))) !== undefined;
  }

  /** At most one for each witness. Lines that are false or unknown are passed over. */
  cosignaturesOn(note: Note): Cosignature[] {
    return this.witnesses.flatMap((witness) => this.cosignatureBy(witness, note) ?? []);
  }

  cosignatureBy({ name, key }: TrustedWitness, note: Note): Cosignature | undefined {
    for (const line of signaturesBy(note, key).slice(0, LINES_TRIED)) {
      const id = hash('sha256', note.text + formatSignatureLine(line));
      const time = this.times.get(id) ?? verifyCosignature(parseCheckpoint(note.text), key, line.signature);
      // tlog-witness: the time must not be zero.
      if (!time) continue;
      this.times.set(id, time);
      return { witness: name, time, line };
    }
    return undefined;
  }
}
