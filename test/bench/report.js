// The benchmark's output, as Markdown for docs/performance.md.

/** Three significant digits. */
export const figure = (value) =>
  Number.isFinite(value) ? value.toLocaleString('en', { maximumSignificantDigits: 3 }) : '–';

export const atLeast = (bound, unit = '×') => ({ text: `≥ ${bound}${unit}`, unit, holds: (x) => x >= bound });
export const atMost = (bound, unit = '×') => ({ text: `≤ ${bound}${unit}`, unit, holds: (x) => x <= bound });

export const NO_GOAL = { unit: '×' };

export class Report {
  #tables = new Map([['Targets', []]]);
  /** Whether any request failed. A missed target is a finding; a failure spoils the run. */
  failed = false;

  /** Adds a row to the table of that title. The keys are the columns. */
  row(title, cells) {
    if (!this.#tables.has(title)) this.#tables.set(title, []);
    this.#tables.get(title).push(cells);
  }

  /** `value` is NaN where a system was left out. */
  target(measure, { text, unit, holds }, value, figures) {
    const measured = Number.isFinite(value);
    this.row('Targets', {
      Measure: measure,
      Figures: figures,
      Measured: measured ? figure(value) + unit : 'not measured',
      Target: text,
      Result: measured && holds ? (holds(value) ? 'met' : '**missed**') : undefined,
    });
  }

  /** A target for `first / second`. */
  ratio(measure, goal, first, second, unit) {
    this.target(measure, goal, first / second, `${figure(first)}${unit}, ${figure(second)}${unit}`);
  }

  /** Records one result of `runLoad`, and shows it at once on standard error. */
  measurement(load, system, result) {
    const { rate, p50, p99, verified, cpu, otherCores } = result;
    const failures = Object.entries(result.failures).map(([kind, count]) => `${count} × ${kind}`);
    if (result.entries === 0) failures.push('no reply in the window');
    this.failed ||= failures.length > 0;
    const speed = {
      'Entries/s': figure(rate),
      'Median ms': figure(p50),
      'p99 ms': figure(p99),
      'Proofs verified': verified,
      Failures: failures.join(', ') || 0,
    };
    const cost = {
      'Server µs': figure(cpu.server),
      'Postgres µs': figure(cpu.postgres),
      'Generator µs': figure(cpu.generator),
      'Cores taken by others': otherCores.toFixed(2),
    };
    this.row('Measurements', { Load: load, System: system, ...speed });
    this.row('CPU time an entry', { Load: load, System: system, ...cost });
    const cells = Object.entries({ ...speed, ...cost }).map(([name, value]) => `${name} ${value}`);
    console.error(`${load}; ${system}: ${cells.join('; ')}`);
  }

  toString() {
    const filled = [...this.#tables].filter(([, rows]) => rows.length > 0);
    return filled.map(([title, rows]) => `### ${title}\n\n${table(rows)}`).join('\n\n');
  }
}

function table(rows) {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const body = rows.map((row) => columns.map((column) => String(row[column] ?? '–')));
  const widths = columns.map((column, i) => Math.max(3, column.length, ...body.map((row) => row[i].length)));
  return [columns, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, i) => cell.padEnd(widths[i])).join(' | ')} |`)
    .join('\n');
}
