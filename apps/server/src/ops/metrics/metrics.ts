import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get, Injectable, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { pacedCall } from '#service';
import { TEXT_CONTENT } from '../../api/http/openapi.js';

/** However many ask, the metrics are gathered no more often than this. */
const SCRAPE_GAP_MS = 100;
/** Well inside the 10 s that Prometheus gives a scrape. */
const READ_WITHIN_MS = 3500;

export const SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** One value, or one for each set of labels. */
type Reading =
  | number
  | undefined
  | readonly (readonly [Record<string, string | number>, number | undefined])[];

export interface Series<State> {
  readonly help: string;
  readonly labels?: readonly string[];
  read(state: State): Reading;
}

/** This instance's Prometheus registry. Every name is given without its prefix, `holdfast_`. */
@Injectable()
export class Metrics {
  private readonly registry = new Registry();
  private readonly collectors: (() => Promise<void>)[] = [];
  readonly contentType = this.registry.contentType;

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    // Gauges with the names of counters, which promtool refuses.
    for (const name of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${name}_total`);
  }

  histogram(name: string, help: string, buckets: number[], labelNames: string[] = []): Histogram {
    return new Histogram({ name: `holdfast_${name}`, help, buckets, labelNames, registers: [this.registry] });
  }

  /**
   * Series that are read at each scrape, from what `getState` gives. Those named `…_total` are counters. If `getState` fails
   * or is slow they are left out: a scrape matters most while the database is unreachable.
   */
  collect<State>(getState: () => State | Promise<State>, all: Record<string, Series<State>>): void {
    const fillers = Object.entries(all).map(([name, series]) => this.filler(name, series));
    this.collectors.push(async () => {
      const late = sleep(READ_WITHIN_MS, undefined, { ref: false });
      const state = await Promise.race([getState(), late]).catch(() => undefined);
      for (const fill of fillers) fill(state);
    });
  }

  readonly scrape = pacedCall(SCRAPE_GAP_MS, async (): Promise<string> => {
    await Promise.all(this.collectors.map((collect) => collect()));
    return this.registry.metrics();
  });

  private filler<State>(name: string, series: Series<State>): (state: State | undefined) => void {
    const { help, labels: labelNames = [] } = series;
    const options = { name: `holdfast_${name}`, help, labelNames, registers: [this.registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    return (state) => {
      metric.reset();
      // A reset leaves a metric without labels at 0, which would be a false reading.
      if (labelNames.length === 0) metric.remove({});
      const reading = state === undefined ? undefined : series.read(state);
      for (const [labels, value] of typeof reading === 'object' ? reading : [[{}, reading] as const])
        if (value !== undefined) metric.inc(labels, value);
    };
  }
}

@ApiTags('health')
@Controller()
export class MetricsController {
  constructor(private readonly metrics: Metrics) {}

  @Get('metrics')
  @ApiOperation({ summary: "This instance's metrics, for Prometheus" })
  @ApiResponse({ status: 200, description: "Prometheus's text format, version 0.0.4", content: TEXT_CONTENT })
  async getMetrics(@Res() reply: FastifyReply): Promise<void> {
    const text = await this.metrics.scrape();
    reply.type(this.metrics.contentType).send(text);
  }
}
