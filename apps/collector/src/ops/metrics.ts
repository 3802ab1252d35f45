import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';

const PREFIX = 'holdfast_collector_';

/** The registry behind `/metrics`. Names get the collector's prefix. No label may hold what a client sent. */
export class Metrics {
  readonly registry = new Registry();

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    // Gauges with the names of counters, which promtool refuses.
    for (const name of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${name}_total`);
  }

  /** Each listed value of a label starts at 0, so that an alert sees its first increase. */
  counter<Label extends string = never>(
    name: string,
    help: string,
    labels = {} as Record<Label, readonly string[]>,
  ): Counter<Label> {
    const labelNames = Object.keys(labels) as Label[];
    const counter = new Counter({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
    if (labelNames.length === 1) for (const value of labels[labelNames[0]!]) counter.labels(value).inc(0);
    return counter;
  }

  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({
      name: PREFIX + name,
      help,
      registers: [this.registry],
      collect: () => gauge.set(read()),
    });
  }

  gaugeBy(name: string, help: string, label: string, read: () => Record<string, number>): void {
    const gauge: Gauge = new Gauge({
      name: PREFIX + name,
      help,
      labelNames: [label],
      registers: [this.registry],
      collect: () => Object.entries(read()).forEach(([key, value]) => gauge.labels(key).set(value)),
    });
  }
}
