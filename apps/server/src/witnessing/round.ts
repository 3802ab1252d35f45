import { sharedCall } from '#service';
import { parseNote, type Note } from '#tlog';
import type { Snapshot } from '../log/head.js';
import type { Cosignature, Quorum } from './quorum.js';

/** A cosignature dated further than this from the log's clock is not timely. */
const CLOCK_TOLERANCE_S = 10;
/** How long a quorum that rests on such a cosignature waits for a better one. */
const GRACE_MS = 1000;

/** Cosignatures that meet the quorum. */
export interface Outcome {
  readonly size: number;
  /** With the log's signature alone. */
  readonly note: Note;
  readonly cosignatures: readonly Cosignature[];
  /** Whether the witnessed time agrees with the log's clock. */
  readonly isTimely: boolean;
}

export const isTimely = ({ time }: Cosignature): boolean =>
  Math.abs(time - Date.now() / 1000) <= CLOCK_TOLERANCE_S;

/** Collects the cosignatures on one checkpoint, and has them saved once they meet the quorum, late ones too. */
export class Round {
  readonly note: Note;
  readonly startedAt = performance.now();
  /** Resolves once the quorum is met and `save` has ended, or the witnesses still expected cannot meet it. */
  readonly decided: Promise<void>;
  isMet = false;
  private decide!: () => void;
  private readonly expected: Set<string>;
  private readonly all: Cosignature[] = [];
  private readonly timely: Cosignature[] = [];
  private grace: NodeJS.Timeout | undefined;
  private readonly save: () => Promise<void>;

  /** `save` must not reject. */
  constructor(
    readonly snapshot: Snapshot,
    private readonly quorum: Quorum,
    save: (outcome: Outcome) => Promise<void>,
  ) {
    this.note = parseNote(snapshot.checkpoint);
    this.expected = new Set(quorum.witnesses.map(({ name }) => name));
    this.decided = new Promise((resolve) => (this.decide = resolve));
    this.save = sharedCall(() => save(this.outcome()));
  }

  get size(): number {
    return this.snapshot.tree.size;
  }

  add(cosignature: Cosignature): void {
    this.all.push(cosignature);
    if (isTimely(cosignature)) this.timely.push(cosignature);
    this.expected.delete(cosignature.witness);
    if (this.isMet) this.finish();
    else this.review();
  }

  /** The witness is no longer waited for. It may still cosign. */
  giveUpOn(witness: string): void {
    if (this.expected.delete(witness) && !this.isMet) this.review();
  }

  private review(): void {
    const couldMeet = (have: Cosignature[]): boolean =>
      this.quorum.isMetBy([...have.map(({ witness }) => witness), ...this.expected]);
    if (this.quorum.timeOf(this.all) === undefined) {
      if (!couldMeet(this.all)) this.decide();
    } else if (this.outcome().isTimely || !couldMeet(this.timely)) this.finish();
    // The wrong clock may be the log's own, so it only ever delays a quorum.
    else this.grace ??= setTimeout(() => this.finish(), GRACE_MS).unref();
  }

  private finish(): void {
    clearTimeout(this.grace);
    this.isMet = true;
    void this.save().then(this.decide);
  }

  /** Cosignatures that are not timely are left out where they would set the time, and the rest suffice. */
  private outcome(): Outcome {
    const timelySet = [this.all, this.timely].find((set) => {
      const witnessedAt = this.quorum.timeOf(set);
      return this.timely.some(({ time }) => time === witnessedAt);
    });
    const cosignatures = [...(timelySet ?? this.all)];
    return { size: this.size, note: this.note, cosignatures, isTimely: timelySet !== undefined };
  }
}
