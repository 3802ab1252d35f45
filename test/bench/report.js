// The benchmark's output, as Markdown for docs/performance.md.

/** Three significant digits. */
export const figure = (value) =>
  Number.isFinite(value) ? value.toLocaleString('en', { maximumSignificantDigits: 3 }) : '–';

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
  value(measure, unit, value, figures) {
    this.row('Summary', {
      Measure: measure,
      Figures: figures,
      Measured: Number.isFinite(value) ? figure(value) + unit : 'not measured',
    });
  }

  ratio(measure, first, second, unit) {
    this.value(measure, '×', first / second, `${figure(first)}${unit}, ${figure(second)}${unit}`);
  }

  /** Shows one result of `runLoad` on standard error. */
  progress(load, system, result) {
    this.failed ||= failuresOf(result).length > 0;
    const cells = Object.entries({ ...speedCells(result, [result]), ...costCells(result) });
    console.error(`${load}; ${system}: ${cells.map((cell) => cell.join(' ')).join('; ')}`);
  }

  /** Records `result`, which is one of `rounds`. */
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
    ...(rounds.length > 1 && { Range: `${figure(Math.min(...rates))}–${figure(Math.max(...rates))}` }),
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
