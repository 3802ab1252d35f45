import { setMaxListeners } from 'node:events';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { Database } from '../database/database.js';
import { LogIdentity } from '../identity/log-identity.js';
import type { Job } from '../jobs/job.js';
import { Jobs } from '../jobs/jobs.js';
import { sharedCall } from '../shared-call.js';
import { Halt } from '../tree/halt.js';
import { SigningHead } from '../tree/signing-head.js';
import { Trouble } from '../trouble.js';
import { keepCosignatures } from './keep-cosignatures.js';
import { Pacer } from './pacer.js';
import type { Quorum } from './quorum.js';
import { Round, type Outcome } from './round.js';
import { Witness, type WitnessState } from './witness.js';
import { WitnessedCheckpoints } from './witnessed-checkpoints.js';

const INTERVAL_MS = 1000;
/** The age at which an idle log's cosignatures are renewed. */
const REFRESH_MS = 10_000;
/** How long a witness may hold up a start. One that is slower is compared in the first round. */
const START_CHECK_MS = 1500;

/** Offers the newest checkpoint to all witnesses at once. A run ends with the quorum, not with the slowest. */
@Injectable()
export class CosigningJob implements Job, OnModuleInit, OnModuleDestroy {
  readonly name = 'cosigning';
  private readonly stopping = new AbortController();
  private readonly storeTrouble = new Trouble(
    'cosignatures could not be stored, and will be asked for again',
  );
  private readonly quorum: Quorum;
  private readonly witnesses: Witness[];
  private round: Round | undefined;

  constructor(
    private readonly database: Database,
    private readonly head: SigningHead,
    private readonly halt: Halt,
    private readonly witnessed: WitnessedCheckpoints,
    private readonly jobs: Jobs,
    { origin }: LogIdentity,
  ) {
    const quorum = (this.quorum = witnessed.quorum!);
    const context = { origin, quorum, head, halt, stopping: this.stopping.signal };
    setMaxListeners(0, context.stopping);
    this.witnesses = quorum.witnesses.map((witness) => new Witness(witness, context));
  }

  get witnessStates(): WitnessState[] {
    return this.witnesses.map(({ state }) => state);
  }

  async onModuleInit(): Promise<void> {
    // Before the first append, which on a restored data folder would sign a fork.
    await Promise.all(this.witnesses.map((witness) => witness.compare(AbortSignal.timeout(START_CHECK_MS))));
    this.jobs.register(this);
    // An early round skips the queue, whose four commits would cost more than the round. If it fails, the job's
    // next run does the same again, and reports the failure.
    const pacer = new Pacer(
      () => this.head.current.tree.size,
      () => void this.run().catch(() => {}),
    );
    this.head.onGrowth = () => pacer.grew();
    this.witnessed.on('wanted', () => pacer.wanted());
  }

  onModuleDestroy(): void {
    this.stopping.abort();
  }

  /** One at a time, so that no witness is offered an older checkpoint after a newer one. */
  readonly run = sharedCall(() => this.offerNewest());

  private async offerNewest(): Promise<number> {
    const snapshot = await this.head.catchUp(this.database.control);
    if (this.halt.isHalted) return INTERVAL_MS;
    const { size } = snapshot.tree;
    const newest = await this.witnessed.newest(snapshot.tree);
    if (newest?.size === size && newest.ageMs < REFRESH_MS) {
      this.witnessed.waiters.reached(size);
      return INTERVAL_MS;
    }

    const last = this.round;
    // Those who have yet to cosign are still being asked, and the others need not be asked again.
    if (last?.size === size && !last.isMet && performance.now() - last.startedAt < REFRESH_MS)
      return INTERVAL_MS;
    const round = (this.round = new Round(snapshot, this.quorum, (outcome) => this.keep(outcome)));
    for (const witness of this.witnesses) witness.offer(round);
    await round.decided;
    return INTERVAL_MS;
  }

  private async keep(outcome: Outcome): Promise<void> {
    try {
      await keepCosignatures(this.database.control, this.quorum, outcome);
      this.witnessed.waiters.reached(outcome.size);
    } catch (error) {
      if (!this.stopping.signal.aborted) this.storeTrouble.report(error);
    }
  }
}
