import { setTimeout as sleep } from 'node:timers/promises';
import type { TrustedWitness } from '#tlog';
import { logger } from '#service';
import type { Halt } from '../tree/halt.js';
import type { SigningHead } from '../tree/signing-head.js';
import { Trouble } from '../trouble.js';
import type { Cosignature, Quorum } from './quorum.js';
import { isTimely, type Round } from './round.js';
import { WitnessClient } from './witness-client.js';

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;
/** In one offer. Other instances may move the witness on between two requests. */
const REQUESTS_TRIED = 4;

const REFUSALS: Record<number, string> = {
  403: "it does not accept this log's signature; give it the log's present vkey",
  404: "it does not know this log; check its URL, and give it the log's vkey",
  409: "the size that it claims to have cosigned does not fit this log's",
  422: 'it says that this checkpoint contradicts one that it cosigned',
};

/** What this instance has seen of a witness since it started. */
export interface WitnessState {
  readonly name: string;
  /** Of the last checkpoint that it cosigned. */
  readonly size: number | undefined;
  /** When that was, in Unix ms by the log's clock. */
  readonly cosignedAt: number | undefined;
  readonly failures: number;
  /** Since its last cosignature. */
  readonly failuresInARow: number;
  readonly lastFailure: string | undefined;
}

export interface WitnessContext {
  readonly origin: string;
  readonly quorum: Quorum;
  readonly head: SigningHead;
  readonly halt: Halt;
  readonly stopping: AbortSignal;
}

/** Talks to one witness, a request at a time and at its own pace. It skips the rounds that began while it was busy. */
export class Witness {
  state: WitnessState;
  private readonly client: WitnessClient;
  private readonly trouble: Trouble;
  private readonly clockTrouble: Trouble;
  private oldSize = 0;
  private next: Round | undefined;
  private working = false;

  constructor(
    private readonly trusted: TrustedWitness,
    private readonly context: WitnessContext,
  ) {
    const { name, url } = trusted;
    this.client = new WitnessClient(url!);
    this.trouble = new Trouble(`the witness ${name} did not cosign, and is being asked again`);
    this.clockTrouble = new Trouble(`the clock of the witness ${name} differs from this machine's`);
    this.state = {
      name,
      size: undefined,
      cosignedAt: undefined,
      failures: 0,
      failuresInARow: 0,
      lastFailure: undefined,
    };
  }

  offer(round: Round): void {
    this.next = round;
    if (this.state.failuresInARow > 0) round.giveUpOn(this.trusted.name);
    if (!this.working) void this.work();
  }

  /** Halts the log, and throws, if the witness shows a checkpoint of the log's that the database does not hold. */
  async compare(signal: AbortSignal): Promise<void> {
    const note = await this.client.lastCosigned(this.context.origin, signal);
    if (note !== undefined) await this.context.head.holdAgainst(note);
  }

  private async work(): Promise<void> {
    const { stopping, halt } = this.context;
    const { name } = this.trusted;
    this.working = true;
    for (let round = this.next; round !== undefined; round = this.next) {
      try {
        const cosignature = stopping.aborted || halt.isHalted ? undefined : await this.ask(round);
        if (this.next === round) this.next = undefined;
        if (cosignature === undefined) round.giveUpOn(name);
        else this.accept(round, cosignature);
      } catch (error) {
        round.giveUpOn(name);
        this.next?.giveUpOn(name);
        if (!stopping.aborted) await this.backOff(error as Error);
      }
    }
    this.working = false;
  }

  /** Undefined if the witness already has a later checkpoint, from another instance. */
  private async ask({ snapshot: { tree, checkpoint }, note }: Round): Promise<Cosignature | undefined> {
    const { quorum, head, halt, stopping } = this.context;
    for (let tried = 1; ; tried++) {
      const oldSize = Math.min(this.oldSize, tree.size);
      const consistency = await halt.onDamage(() => tree.proveConsistency(oldSize));
      const { status, lines, size } = await this.client.addCheckpoint(
        { oldSize, consistency, checkpoint },
        stopping,
      );
      if (status === 200) {
        const cosignature = quorum.cosignatureBy(this.trusted, { text: note.text, signatures: lines });
        if (cosignature !== undefined) return cosignature;
        throw new Error('its reply has no valid cosignature by the key in the witness file');
      }
      if (size !== undefined && size !== oldSize && size <= (await head.reaching(size)).tree.size) {
        this.oldSize = size;
        if (size > tree.size) return undefined;
        if (tried < REQUESTS_TRIED) continue;
      }
      // The witness's word alone halts nothing.
      if (status === 409 || status === 422) await this.compare(stopping);
      throw new Error(`HTTP ${status}: ${REFUSALS[status] ?? 'that is not a cosignature; check its URL'}`);
    }
  }

  private accept(round: Round, cosignature: Cosignature): void {
    if (this.state.failuresInARow > 0) logger.info({ witness: this.trusted.name }, 'a witness cosigns again');
    if (!isTimely(cosignature))
      this.clockTrouble.report(`its cosignature has the Unix time ${cosignature.time}`);
    this.oldSize = round.size;
    this.state = { ...this.state, size: round.size, cosignedAt: Date.now(), failuresInARow: 0 };
    round.add(cosignature);
  }

  private async backOff({ message }: Error): Promise<void> {
    const { failures, failuresInARow } = this.state;
    this.state = {
      ...this.state,
      failures: failures + 1,
      failuresInARow: failuresInARow + 1,
      lastFailure: message,
    };
    this.trouble.report(message);
    const pause = Math.min(FIRST_RETRY_MS * 2 ** failuresInARow, LAST_RETRY_MS);
    await sleep(pause, undefined, { signal: this.context.stopping }).catch(() => {});
  }
}
