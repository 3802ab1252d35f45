import { uptime } from 'node:os';
import {
  Injectable,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { Database } from '../storage/database.js';
import { ClockComparison, type Reading } from './clock-comparison.js';
import { HeadFollower } from './head-follower.js';
import { readDatabaseTime } from './tree.store.js';
import { WritePause } from './write-pause.js';

const INTERVAL_MS = 1000;
/** An answer that took longer says too little about when it was given. */
const MAX_ROUND_TRIP_MS = 10_000;

/** By the system's uptime: `performance.now()` stops while a laptop sleeps, so that waking would look like a jump. */
const reading = (time: number): Reading => ({ time, monotonic: uptime() * 1000 });

/** Dates entries. Times never go back, so one entry from a clock that is ahead would misdate all that follow it. */
@Injectable()
export class Clock implements OnModuleInit, OnApplicationBootstrap, OnModuleDestroy {
  private readonly comparison = new ClockComparison();
  /** Of the wall clock from `performance.now()`, at the last review. */
  private offset = 0;
  private timer: NodeJS.Timeout | undefined;
  private isAsking = false;

  constructor(
    private readonly database: Database,
    private readonly follower: HeadFollower,
    private readonly writePause: WritePause,
  ) {}

  onModuleInit(): Promise<void> {
    return this.askDatabase();
  }

  onApplicationBootstrap(): void {
    this.review();
    this.timer = setInterval(() => {
      this.review();
      if (this.isAsking) return;
      this.isAsking = true;
      // While the database is unreachable, its last answer stands.
      void this.askDatabase()
        .catch(() => {})
        .finally(() => (this.isAsking = false));
    }, INTERVAL_MS).unref();
  }

  onModuleDestroy(): void {
    clearInterval(this.timer);
  }

  /** The time, if it is fit to date an entry. Throws while the log takes no writes. */
  now(): number {
    const now = Date.now();
    // A review reads a file, so a batch waits for one only if something has changed.
    const hasJumped = Math.abs(now - performance.now() - this.offset) > INTERVAL_MS;
    if (hasJumped || this.follower.current.time > now + INTERVAL_MS) this.review(now);
    this.writePause.check();
    return now;
  }

  /** `seconds` is the time of a cosignature that has just arrived. */
  noteWitness(name: string, seconds: number): void {
    this.comparison.noteWitness(name, reading(seconds * 1000));
    this.review();
  }

  private review(now: number = Date.now()): void {
    this.offset = now - performance.now();
    this.writePause.set('clock_wrong', this.comparison.fault(reading(now), this.follower.current.time));
  }

  private async askDatabase(): Promise<void> {
    // The embedded database reads this process's clock.
    if (this.database.embedded) return;
    const askedAt = uptime() * 1000;
    const answer = reading(await readDatabaseTime(this.database.control));
    if (answer.monotonic - askedAt < MAX_ROUND_TRIP_MS) this.comparison.noteDatabase(answer);
  }
}
