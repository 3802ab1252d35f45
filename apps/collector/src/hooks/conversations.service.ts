import { createHash } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import {
  nextRunNotice,
  recordEvent,
  requireHiding,
  runLabels,
  runName,
  whyRunMustEnd,
  type AgentName,
  type Recorded,
  type RecordedEvent,
  type StepEvent,
} from '#hooks';
import { logger } from '#service';
import { Settings } from '../recording/settings.js';
import { RunRegistry } from '../runs/run-registry.js';

export interface Delivery {
  readonly agent: AgentName;
  readonly secret: string;
  readonly hide?: boolean;
  readonly event: RecordedEvent;
}

/** A conversation is a series of runs, whose ids follow from its secret. So it needs no state but the registry's. */
@Injectable()
export class ConversationsService {
  constructor(
    @Inject(RunRegistry) private readonly runs: RunRegistry,
    @Inject(Settings) private readonly settings: Settings,
  ) {}

  async record(delivery: Delivery, key: string | undefined): Promise<Recorded> {
    const { event } = delivery;
    if (event.kind !== 'end') return this.add(delivery, event, key);
    const { id } = this.latestRun(delivery);
    if (this.runs.stateOf(id) === 'open') this.seal(id);
    return {};
  }

  private async add(delivery: Delivery, event: StepEvent, key: string | undefined): Promise<Recorded> {
    const hide = this.settings.hide || delivery.hide;
    for (let cause = 'its last run has ended'; ;) {
      const { id, number } = this.latestRun(delivery);
      const isNew = this.runs.stateOf(id) === undefined;
      const name = await this.runs.start(id, {
        source: 'hooks',
        name: runName(event.conversation),
        takesNextName: true,
        agent: delivery.agent,
        hide,
        labels: runLabels(event, { hide }),
      });
      try {
        const verdict = await this.runs.use(id, (run) => {
          requireHiding(run, hide);
          return recordEvent(run, event, key);
        });
        const hasNewBudgets = isNew && number > 1 && this.settings.run.policy !== undefined;
        return { verdict, notice: hasNewBudgets ? nextRunNotice(cause, name) : undefined };
      } catch (error) {
        const why = whyRunMustEnd(error);
        if (why !== undefined && !isNew) this.seal(id);
        // Unless it was sealed meanwhile, as an idle run may be.
        if (this.runs.stateOf(id) !== 'sealed' || isNew) throw error;
        cause = why ?? cause;
      }
    }
  }

  /** The run that is open, or else the one to start. */
  private latestRun({ agent, secret, event }: Delivery): { id: string; number: number } {
    const series = createHash('sha256')
      .update(JSON.stringify([agent, event.conversation, secret]))
      .digest('hex');
    for (let number = 1; ; number++) {
      const id = `hooks/${series}/${number}`;
      if (this.runs.stateOf(id) !== 'sealed') return { id, number };
    }
  }

  /** No hook waits for it. The registry has noted the end on disk by the time this returns, and tries again if need be. */
  private seal(id: string): void {
    this.runs
      .seal(id)
      .catch((error: unknown) => logger.error({ err: error }, 'a conversation could not be sealed'));
  }
}
