import { logger, seeRunbook } from '#service';
import type { WritePause } from '../log/write-pause.js';
import type { Quorum } from './quorum.js';
import type { WitnessSettings } from './settings.js';
import type { WitnessState } from './witness.js';

/**
 * Decides whether the witnesses' answers allow new entries. A data folder that was restored along with its database
 * looks whole, and only a witness that has seen more can tell that the next entry would be a fork.
 */
export class RestoreCheck {
  private isWaiting = true;

  constructor(
    private readonly writePause: WritePause,
    private readonly quorum: Quorum,
    private readonly settings: WitnessSettings,
  ) {}

  /** `firstAskedAt` is by the monotonic clock, and `Infinity` until the witnesses are asked. */
  review(all: readonly WitnessState[], firstAskedAt: number): void {
    const states = all.filter(({ name }) => !this.settings.overruled.has(name));
    this.writePause.set('witness_ahead', this.dispute(all, states));
    this.writePause.set('awaiting_witnesses', this.isWaiting ? this.wait(states, firstAskedAt) : undefined);
  }

  /** Once a witness has cosigned for this instance, it has ruled out a restore. Then it can be outvoted. */
  private dispute(all: readonly WitnessState[], counted: readonly WitnessState[]): string | undefined {
    const disputing = counted.filter(({ dispute }) => dispute !== undefined);
    const isOutvoted = this.quorum.isMetBy(namesOf(all.filter((state) => !disputing.includes(state))));
    const first = disputing.find(({ cosignedAt }) => cosignedAt === undefined || !isOutvoted);
    return (
      first &&
      `the witness ${first.name} says that ${first.dispute}. If the database was restored, a new entry would fork the ` +
        `log. If the witness is wrong, start with --overrule-witness ${first.name}; ${seeRunbook('a-witness-is-ahead')}`
    );
  }

  /** Each gets one try. Those that fail it are waited for only if they could have met the quorum, with the overruled. */
  private wait(states: readonly WitnessState[], firstAskedAt: number): string | undefined {
    const silent = states.filter(({ hasAnswered }) => !hasAnswered);
    const witnesses = namesOf(silent);
    const matters =
      silent.some(({ failures }) => failures === 0) ||
      (silent.length > 0 && this.quorum.isMetBy([...witnesses, ...this.settings.overruled]));
    if (matters && performance.now() < firstAskedAt + this.settings.waitMs)
      return `it has yet to learn from its witnesses (${witnesses.join(', ')}) that they have seen no more of it than its database holds`;
    this.isWaiting = false;
    if (silent.length > 0) {
      logger.warn(
        { witnesses },
        'these witnesses have not told their size, so a restore that only they could show would go unnoticed until they do',
      );
    }
    return undefined;
  }
}

const namesOf = (states: readonly WitnessState[]): string[] => states.map(({ name }) => name);
