import { hash, randomBytes } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import type { Counter } from 'prom-client';
import type { z } from 'zod';
import type { ExternalSeal, Outcome } from '#recorder';
import { Metrics } from '../ops/metrics.js';
import { unknownRunProblem } from './live-run.js';
import type {
  callSchema,
  decisionSchema,
  noteSchema,
  sealedSchema,
  startedSchema,
  startSchema,
} from './requests.js';
import { RunRegistry } from './run-registry.js';
import { RunStore } from './run-store.js';

/** The run API. A key counts for one route of one run. */
@Injectable()
export class RunsService {
  private readonly verdicts: Counter<'verdict'>;

  constructor(
    @Inject(RunRegistry) private readonly registry: RunRegistry,
    @Inject(RunStore) private readonly store: RunStore,
    @Inject(Metrics) metrics: Metrics,
  ) {
    this.verdicts = metrics.counter('verdicts_total', 'Verdicts that the run API gave, repeats included.', {
      verdict: ['allow', 'block', 'phantom'],
    });
  }

  async start(
    body: z.input<typeof startSchema>,
    key: string | undefined,
  ): Promise<z.input<typeof startedSchema>> {
    const id = this.store.newId(key);
    const labels = body.labels ?? undefined;
    const sorted = Object.entries(labels ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
    const request = hash('sha256', JSON.stringify([body.name ?? null, sorted]));
    const name = await this.registry.start(id, {
      source: 'api',
      name: body.name ?? defaultName(),
      labels,
      request,
    });
    return { id, name };
  }

  /** Runs of other sources have ids of another form, and are not reached from here. */
  checkId(id: string): string {
    if (/^run_[\w-]{43}$/.test(id)) return id;
    throw unknownRunProblem();
  }

  async request(
    id: string,
    body: z.input<typeof callSchema>,
    key: string | undefined,
  ): Promise<z.input<typeof decisionSchema>> {
    const request = { tool: body.tool, arguments: body.arguments, key: key && `call ${key}` };
    const { call, verdict, reason } = await this.registry.use(id, (run) => run.request(request));
    this.verdicts.inc({ verdict });
    // Only a run that may ask its agent gives `ask`.
    return { call, verdict: verdict as Exclude<typeof verdict, 'ask'>, reason };
  }

  answer(id: string, call: number, outcome: Outcome): Promise<void> {
    return this.registry.use(id, (run) => run.answer(call, outcome));
  }

  note(
    id: string,
    { thought, action, role }: z.input<typeof noteSchema>,
    key: string | undefined,
  ): Promise<void> {
    const note = { thought: thought ?? undefined, action: action ?? undefined, role: role ?? undefined };
    return this.registry.use(id, (run) => run.note({ ...note, key: key && `note ${key}` }));
  }

  async seal(id: string): Promise<z.input<typeof sealedSchema>> {
    const { root, folder, anchoring } = await this.registry.seal(id);
    return { root, folder, anchoring: shown(anchoring) };
  }
}

/** Such as 20261231-080510-9f86d081884c7d65, in UTC. Names sort by their start. */
function defaultName(): string {
  const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  return `${time}-${randomBytes(8).toString('hex')}`;
}

function shown(anchoring: ExternalSeal['anchoring']): z.input<typeof sealedSchema>['anchoring'] {
  return anchoring.status === 'failed' ? { status: 'failed', message: anchoring.message } : anchoring;
}
