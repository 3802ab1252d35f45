// One run of a hook: an event in, and a reply in the agent's protocol out, in time and whatever goes wrong.
import type { Readable } from 'node:stream';
import { HookError } from './errors.js';
import type { HookProtocol, HookReply, RecordedEvent } from './event.js';
import { ambiguous, HookInput } from './input.js';
import type { Recorded } from './record-event.js';

const DEADLINE_MS = 10_000;
/** What is kept of the agent's own limit, for the reply to reach it. */
const MARGIN_MS = { event: 5000, end: 400 };

export interface Deadline {
  /** What the hook waits for now, for the message if its time runs out. */
  waitFor(what: string): void;
  /** A person is deciding. It gives the usual time again, as far as the agent will wait. */
  extend(): void;
  /** The event is recorded, and another process will do what is left. Running out of time is no failure now. */
  release(): void;
}

/** Where events go: a folder or a collector. */
export type Destination = (event: RecordedEvent, deadline: Deadline) => Promise<Recorded>;

export interface HookOptions {
  readonly protocol: HookProtocol;
  /** Whether a failure must stop the tool. */
  readonly isUnderPolicy: boolean;
  readonly describe: (error: unknown) => string;
  /** It is called once, and must end the process: work that missed the deadline may still be going on. */
  readonly finish: (reply: HookReply) => void;
}

export class Hook implements Deadline {
  private readonly input = new HookInput();
  private awaited = 'the end of the event on stdin';
  private timer?: NodeJS.Timeout;
  private isReleased = false;
  private isFinished = false;

  constructor(private readonly options: HookOptions) {}

  /** Never throws. The destination is set up after the event is read, so that a wrong flag too gets the right reply. */
  async run(stdin: Readable, destination: () => Destination): Promise<void> {
    const { protocol, isUnderPolicy } = this.options;
    try {
      this.endAt(DEADLINE_MS);
      const { isAmbiguous } = await this.input.read(stdin);
      const record = destination();
      const event = protocol.parse(this.input.value);
      if (event.kind === 'ignored') return this.finish(protocol.reply(this.input.value));
      if (isAmbiguous && isUnderPolicy && event.kind === 'request') throw ambiguous();
      if (event.kind === 'end') this.endAt(Math.min(DEADLINE_MS, protocol.timeLimitsMs.end - MARGIN_MS.end));
      const { verdict, notice } = await record(event, this);
      this.finish(protocol.reply(this.input.value, verdict, notice));
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown): void {
    const { protocol, isUnderPolicy, describe } = this.options;
    this.finish(protocol.failure(this.input.value, describe(error), isUnderPolicy));
  }

  waitFor(what: string): void {
    this.awaited = what;
  }

  extend(): void {
    this.endAt(Math.min(ageMs() + DEADLINE_MS, this.options.protocol.timeLimitsMs.event - MARGIN_MS.event));
  }

  release(): void {
    this.isReleased = true;
  }

  /** The agent's clock started with this process. One that started late still gets a moment for its work. */
  private endAt(age: number): void {
    clearTimeout(this.timer);
    const giveUp = (): void => {
      if (this.isReleased) this.finish(this.options.protocol.reply(this.input.value));
      else this.fail(new HookError('too_slow', `waited ${Math.round(ageMs() / 1000)} s for ${this.awaited}`));
    };
    this.timer = setTimeout(giveUp, Math.max(age - ageMs(), MARGIN_MS.end));
  }

  private finish(reply: HookReply): void {
    if (this.isFinished) return;
    this.isFinished = true;
    clearTimeout(this.timer);
    this.options.finish(reply);
  }
}

function ageMs(): number {
  return process.uptime() * 1000;
}
