// The benchmark's output, as Markdown for docs/performance.md.

/** Three significant digits. */
export const figure = (value) =>
  Number.isFinite(value) ? value.toLocaleString('en', { maximumSignificantDigits: 3 }) : '–';

const range = (values) => `${figure(Math.min(...values))}–${figure(Math.max(...values))}`;

const UNITS = { rate: '/s', p50: ' ms', p99: ' ms' };

export class Report {
  #tables = new Map([['Summary', []]]);
  /** Whether any request failed, which spoils the run. */
  failed = false;

  /** Adds a row to the table of that title. The keys are the columns. */
  row(title, cells) {
    if (!this.#tables.has(title)) this.#tables.set(title, []);
    this.#tables.get(title).push(cells);
  }

  /** `value` is NaN where a system was left out. */
  value(measure, unit, value, figures, spread) {
    this.row('Summary', {
      Measure: measure,
      Figures: figures,
      Measured: Number.isFinite(value) ? figure(value) + unit : 'not measured',
      ...(spread && { 'Range over rounds': spread }),
    });
  }

  /** `ratios` are those within each round, if there were rounds. */
  ratio(measure, first, second, unit, ratios = []) {
    const spread = ratios.length > 1 && ratios.every(Number.isFinite) ? `${range(ratios)}×` : undefined;
    this.value(measure, '×', first / second, `${figure(first)}${unit}, ${figure(second)}${unit}`, spread);
  }

  /** The ratio of `rate`, `p50` or `p99` between two results of `Bench.compare`, with its range. */
  compared(measure, first, second, key) {
    const ratios = first.rounds.map((round, i) => round[key] / second.rounds[i]?.[key]);
    this.ratio(measure, first[key], second[key], UNITS[key], ratios);
  }

  /** Shows one result of `runLoad` on standard error. */
  progress(load, system, result) {
    this.failed ||= failuresOf(result).length > 0;
    const cells = Object.entries({ ...speedCells(result, [result]), ...costCells(result) });
    console.error(`${load}; ${system}: ${cells.map((cell) => cell.join(' ')).join('; ')}`);
  }

  /** Records `result`, which stands for `rounds`. */
  measurement(load, system, result, rounds = [result]) {
    this.row('Measurements', { Load: load, System: system, ...speedCells(result, rounds) });
    this.row('CPU time an entry', { Load: load, System: system, ...costCells(result) });
  }

  toString() {
    const filled = [...this.#tables].filter(([, rows]) => rows.length > 0);
    return filled.map(([title, rows]) => `### ${title}\n\n${table(rows)}`).join('\n\n');
  }
}

function failuresOf({ failures, entries }) {
  const counted = Object.entries(failures).map(([kind, count]) => `${count} × ${kind}`);
  return entries === 0 ? [...counted, 'no reply in the window'] : counted;
}

function speedCells({ rate, p50, p99, verified }, rounds) {
  const rates = rounds.map((round) => round.rate);
  return {
    'Entries/s': figure(rate),
    ...(rounds.length > 1 && { Range: range(rates) }),
    'Median ms': figure(p50),
    'p99 ms': figure(p99),
    'Proofs verified': verified,
    Failures: rounds.flatMap(failuresOf).join(', ') || 0,
  };
}

function costCells({ cpu, otherCores }) {
  return {
    'Server µs': figure(cpu.server),
    'Postgres µs': figure(cpu.postgres),
    'Generator µs': figure(cpu.generator),
    ...('relay' in cpu && { 'Relay µs': figure(cpu.relay) }),
    'Cores taken by others': otherCores.toFixed(2),
  };
}

function table(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const body = rows.map((row) => columns.map((column) => String(row[column] ?? '–')));
  const widths = columns.map((column, i) => Math.max(3, column.length, ...body.map((row) => row[i].length)));
  return [columns, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, i) => cell.padEnd(widths[i])).join(' | ')} |`)
    .join('\n');
}
