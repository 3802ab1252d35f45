import { Inject, Injectable } from '@nestjs/common';
import { Problem } from '../http/problem.js';
import { Metrics } from '../ops/metrics.js';
import { Settings } from './settings.js';

const SOURCES = ['api', 'otlp', 'hooks'] as const;
export type Source = (typeof SOURCES)[number];

/** Counts the open runs of all sources against one limit, since each holds memory and open files. */
@Injectable()
export class OpenRuns {
  private readonly counts: Record<Source, number> = { api: 0, otlp: 0, hooks: 0 };

  constructor(
    @Inject(Settings) private readonly settings: Settings,
    @Inject(Metrics) metrics: Metrics,
  ) {
    metrics.gauge('open_runs_limit', 'Runs that may be open at once.', () => settings.maxOpenRuns);
    metrics.gaugeBy('open_runs', 'Runs that are open.', 'source', () => this.counts);
  }

  /** How many more may be opened. */
  get free(): number {
    return Math.max(0, this.settings.maxOpenRuns - SOURCES.reduce((sum, one) => sum + this.counts[one], 0));
  }

  /** Counts one more run, or throws the problem `too_many_runs`. Call the result when it has ended; twice does no harm. */
  admit(source: Source): () => void {
    if (this.free > 0) return this.readmit(source);
    throw new Problem(
      'too_many_runs',
      `${this.settings.maxOpenRuns} runs are open, which is the limit; seal some, or raise --max-open-runs`,
    );
  }

  /** For a run from before a restart, which is never refused. */
  readmit(source: Source): () => void {
    this.counts[source]++;
    let isOpen = true;
    return () => {
      if (isOpen) this.counts[source]--;
      isOpen = false;
    };
  }
}
