// A row for each bundle and each item, in RFC 4180, for a spreadsheet.
import { stringify } from 'csv-stringify/sync';
import { contentLines, contentsOf, type Content, type Item, type Span } from '#verify';
import { warn } from '../output/print.js';
import { STATUS_WORDS, type Ending, type Format, type Reading } from './reading.js';
import { hasRightToLeft, visibleSlices } from './terminal.js';
import { describeErasureBundle, erasureSpans, labelSpans, overlapName } from './text.js';

const COLUMNS = (
  'verdict bundle kind step call part role tool outcome started ended arguments output error thought action content ' +
  'rule reason approval by note recorder run labels remarks'
).split(' ');
/** A row that goes on repeats these. */
const KEYS = new Set(COLUMNS.slice(0, COLUMNS.indexOf('part')));
/** Excel holds 32,767, and reads the rest of a longer cell as new cells, which could be formulas. */
const MAX_CELL = 30_000;
/** For a value that fits on one line. */
const WIDTH = 200;
/** A spreadsheet may trim a cell before it looks for a formula. */
const FORMULA = /^(?=[\s\u200e]*[=+\-@＝＋－＠])/;
/** In much of Europe a semicolon parts cells. Our quotes then count for nothing, so a line end does too. */
const AFTER_SEPARATOR = /[;\n](?="*[=+\-@＝＋－＠])/g;

type Row = Partial<Record<string, string | number>>;

export class CsvFormat implements Format {
  *start(): Generator<string> {
    // Without the byte order mark, Excel reads UTF-8 as the system's code page.
    yield stringify([COLUMNS], { bom: true, record_delimiter: 'windows' });
  }

  *run({ name, status, headline, notes, verdict, activity, selection, erases }: Reading): Generator<string> {
    const shared = {
      verdict: STATUS_WORDS[status],
      bundle: cell([name]),
      ...(verdict.ok && { recorder: verdict.recorder, run: verdict.run }),
    };
    const server = activity?.mcpServer && valueCell({ state: 'shown', value: activity.mcpServer });
    const remarks = [headline, ...notes].map((text) => cell([text]));
    for (const spans of erasureSpans(verdict.erasures)) remarks.push(cell(['Erasure: ', ...spans]));
    if (erases) remarks.push(`It is ${describeErasureBundle(erases)}`);
    if (server) remarks.push(`MCP server: ${server}`);
    const labels = activity && cell(labelSpans(activity));
    yield* records({
      ...shared,
      kind: erases ? 'erasure' : 'bundle',
      reason: erases && cell([{ text: erases.reason }]),
      labels,
      remarks: remarks.join('\n'),
    });
    for (const item of selection?.items ?? []) yield* records({ ...shared, ...itemRow(item) });
  }

  end({ summary }: Ending): string[] {
    summary.forEach(warn);
    return [];
  }
}

function itemRow(item: Item): Row {
  const row: Row = { kind: item.kind, step: item.step, role: cell([item.role]) };
  for (const [name, content] of contentsOf(item)) row[name] = valueCell(content);
  if (item.kind === 'line') return { ...row, remarks: cell([`run ${item.run}, case `, item.case]) };
  if (item.kind === 'step') return { ...row, remarks: item.final && 'final' };
  const { call, tool, outcome, started, ended, error, refusal, approval, fault, observed, openUntil } = item;
  const remarks = [
    error && error.kind !== 'tool_error' && `error kind: ${error.kind}`,
    item.isError && 'its output reports an error',
    fault && `injected fault: ${fault}`,
    observed && 'observed, not gated',
    openUntil && `ended after ${overlapName(openUntil)} had begun`,
  ];
  return {
    ...row,
    call,
    tool: cell([tool]),
    outcome,
    started,
    ended,
    rule: cell([refusal?.rule ?? '']),
    reason: cell([refusal?.reason ?? '']),
    approval: approval && (approval.approved ? 'approved' : 'denied'),
    remarks: remarks.filter(Boolean).join('. '),
  };
}

function valueCell(content: Content): string {
  const lines: string[] = [];
  let top = 0;
  for (const { depth, spans, block } of contentLines(content, [], WIDTH)) {
    // A line that starts with a dash could be taken for a formula.
    const shown = spans.map((span) => (span === '- ' ? '• ' : span));
    if (spans.length === 0) top = 1;
    else lines.push('  '.repeat(depth - top) + (block ? '| ' : '') + cell(shown, block));
  }
  return lines.join('\n');
}

/** Left-to-right marks keep our words in order. A spreadsheet may draw the isolates that a terminal gets. */
function cell(spans: readonly Span[], isBlock = false): string {
  let text = '';
  for (const span of spans) {
    const part = [...visibleSlices(span, isBlock)].join('');
    text += typeof span !== 'string' && hasRightToLeft(part) ? `\u200e${part}\u200e` : part;
  }
  return text;
}

/** One record, or several if a cell is too long for one. */
function* records(row: Row): Generator<string> {
  const cells = COLUMNS.map((name) => String(row[name] ?? '').replace(AFTER_SEPARATOR, "$&'"));
  const starts = cells.map(() => 0);
  for (let part = 1; part === 1 || cells.some((text, i) => starts[i]! < text.length); part++) {
    const record = cells.map((text, i) => {
      const start = part > 1 && KEYS.has(COLUMNS[i]!) ? 0 : starts[i]!;
      starts[i] = start + MAX_CELL + Number((text.codePointAt(start + MAX_CELL - 1) ?? 0) > 0xffff);
      return COLUMNS[i] === 'part' ? String(part) : text.slice(start, starts[i]).replace(FORMULA, "'");
    });
    yield stringify([record], { record_delimiter: 'windows', quoted_match: /\n/ });
  }
}
