import { seeRunbook } from '#service';

/** Far above the error of a clock that is kept in time, and well within what verifiers allow. */
const TOLERANCE_MS = 60_000;
/** The least time that a jump which nothing confirms must last before it is accepted. */
const MIN_SETTLE_MS = 30_000;
/** A false jump forward holds the log's time for as long as the jump is, so a larger one must last longer. */
const SETTLE_SHARE = 0.01;
/** A machine that has no battery starts at 1970 or 2000. */
const EARLIEST_TIME = Date.UTC(2020, 0);

/** Two clocks read at one moment, in milliseconds. The monotonic one counts from anywhere. */
export interface Reading {
  readonly time: number;
  readonly monotonic: number;
}

const offsetOf = ({ time, monotonic }: Reading): number => time - monotonic;
const differ = (one: number, other: number): boolean => Math.abs(one - other) > TOLERANCE_MS;

/**
 * Decides whether this machine's clock may date an entry. Every clock is kept as its offset from the monotonic one,
 * so an old reading still tells the time. Does no I/O.
 */
export class ClockComparison {
  private database: number | undefined;
  private readonly witnesses = new Map<string, number>();
  /** The offsets when this machine's clock was last accepted. One that was refused is never the measure of a jump. */
  private accepted: { own?: number; database?: number } = {};
  private jump: { offset: number; since: number } | undefined;

  noteDatabase(reading: Reading): void {
    this.database = offsetOf(reading);
    this.accepted.database ??= this.database;
  }

  noteWitness(name: string, reading: Reading): void {
    this.witnesses.set(name, offsetOf(reading));
  }

  /** Why no entry may be written now, if that is so. */
  fault(own: Reading, lastEntryTime: number): string | undefined {
    const offset = offsetOf(own);
    if (this.database !== undefined && differ(offset, this.database))
      return `its clock is ${distance(offset - this.database)} the database's; set the one that is wrong`;

    const against = [...this.witnesses].filter(([, theirs]) => differ(offset, theirs));
    const majority = this.witnesses.size - 2 * against.length;
    if (majority < 0) {
      const names = against.map(([name]) => name).join(', ');
      return `its clock is ${distance(offset - against[0]![1])} that of its witnesses (${names}); ${seeRunbook('a-wrong-clock')}`;
    }

    if (own.time < EARLIEST_TIME)
      return `its clock has not been set: it says ${new Date(own.time).getUTCFullYear()}`;
    // Twice the tolerance: two instances may each be off by it.
    if (lastEntryTime - own.time > 2 * TOLERANCE_MS) {
      return (
        `its clock is ${distance(own.time - lastEntryTime)} the date of its last entry, and no entry may be dated ` +
        `before that one; ${seeRunbook('a-wrong-clock')}`
      );
    }

    // A database on this machine jumps with it, and so confirms nothing.
    const isConfirmed =
      majority > 0 || (this.database !== undefined && !differ(this.database, this.accepted.database!));
    const unsettled = isConfirmed ? undefined : this.unsettledJump(own);
    if (unsettled !== undefined) return unsettled;
    this.accepted = { own: offset, database: this.database };
    this.jump = undefined;
    return undefined;
  }

  private unsettledJump(own: Reading): string | undefined {
    const offset = offsetOf(own);
    if (this.accepted.own === undefined || !differ(offset, this.accepted.own)) return undefined;
    if (this.jump === undefined || differ(offset, this.jump.offset))
      this.jump = { offset, since: own.monotonic };
    const size = offset - this.accepted.own;
    const left = this.jump.since + Math.max(MIN_SETTLE_MS, size * SETTLE_SHARE) - own.monotonic;
    if (left <= 0) return undefined;
    return (
      `its clock has jumped ${duration(Math.abs(size))} ${size > 0 ? 'forward' : 'back'}; set it right, or if the ` +
      `new time is right, restart the server or wait ${duration(left)}`
    );
  }
}

function distance(milliseconds: number): string {
  return `${duration(Math.abs(milliseconds))} ${milliseconds > 0 ? 'ahead of' : 'behind'}`;
}

function duration(milliseconds: number): string {
  const units = [
    ['days', 86_400_000],
    ['hours', 3_600_000],
    ['minutes', 60_000],
  ] as const;
  const [unit, length] = units.find(([, each]) => milliseconds >= 2 * each) ?? ['s', 1000];
  return `${Math.round(milliseconds / length)} ${unit}`;
}
