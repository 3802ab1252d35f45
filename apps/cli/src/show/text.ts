// A run for a person to read. Only our own lines start in the first column.
import type { Erasure } from '#bundle';
import {
  contentLines,
  contentsOf,
  itemName,
  nameSpans,
  quoted,
  type Activity,
  type CallItem,
  type Content,
  type ErasureFacts,
  type Item,
  type Line,
  type Span,
} from '#verify';
import { count } from '../output/print.js';
import { describeErased } from '../verify/report.js';
import { NO_LOG, STATUS_WORDS, type Ending, type Format, type Reading } from './reading.js';
import { rowsOf, sentence } from './terminal.js';

interface TextOptions {
  readonly width: number;
  /** Of one value; the rest is left out, and said to be. */
  readonly maxRows: number;
  /** A search of several bundles may print none of their verdicts, so this one is said first. */
  readonly startsUnchecked: boolean;
}

const OUTCOMES: Record<CallItem['outcome'], string> = {
  ok: 'ok',
  error: 'ERROR',
  dropped: 'DROPPED (its tool may have run)',
  blocked: 'BLOCKED',
  phantom: 'PHANTOM (its tool did not run)',
};

export class TextFormat implements Format {
  #isFirst = true;

  constructor(private readonly options: TextOptions) {}

  *start(): Generator<string> {
    if (!this.options.startsUnchecked) return;
    this.#isFirst = false;
    yield sentence(`${STATUS_WORDS.not_checked}  These bundles are ${NO_LOG}.`);
  }

  *run(reading: Reading): Generator<string> {
    const { headline, notes, activity, selection, verdict, status } = reading;
    if (!this.#isFirst) yield '\n';
    this.#isFirst = false;
    yield sentence(headline);
    yield* this.#rows([...aboutRun(reading)]);
    if (activity?.mcpServer) yield* this.#value('server', { state: 'shown', value: activity.mcpServer });
    yield* this.#rows(notes.map((note) => field('note', note)));
    // A heading may be all that `grep` leaves.
    const warning = verdict.ok ? [] : [`[${STATUS_WORDS[status]}] `];
    for (const item of selection?.items ?? []) {
      yield '\n';
      yield* this.#rows([{ depth: 0, spans: [...warning, ...heading(item)] }]);
      yield* this.#body(item);
    }
  }

  *end({ summary }: Ending): Generator<string> {
    if (!this.#isFirst) yield '\n';
    yield* summary.map(sentence);
  }

  *#body(item: Item): Generator<string> {
    const call = item.kind === 'call' ? item : undefined;
    if (item.kind === 'line') yield* this.#rows([field('case', ...nameSpans(item.case))]);
    if (call) yield* this.#rows(circumstances(call));
    for (const [name, content] of contentsOf(item)) {
      const decision = call?.approval?.approved ? 'approved by' : 'DENIED by';
      yield* this.#value(name === 'by' ? decision : name === 'note' ? 'their note' : name, content);
    }
    if (call?.refusal) {
      const { rule, reason } = call.refusal;
      if (rule !== undefined) yield* this.#rows([field('rule', ...nameSpans(rule))]);
      yield* this.#value('reason', { state: 'shown', value: reason }, Infinity);
    }
  }

  *#value(name: string, content: Content, maxRows = this.options.maxRows): Generator<string> {
    const { width } = this.options;
    let rows = 0;
    for (const line of contentLines(content, field(name).spans, width - 2)) {
      for (const row of rowsOf({ ...line, depth: line.depth + 1 }, width)) {
        if (++rows > maxRows) return yield '    <it goes on: --full shows all>\n';
        yield row;
      }
    }
  }

  *#rows(lines: readonly Line[]): Generator<string> {
    for (const line of lines) yield* rowsOf(line, this.options.width);
  }
}

function field(name: string, ...spans: Span[]): Line {
  return { depth: 1, spans: [name.padEnd(13), ...spans] };
}

function* aboutRun({ verdict, activity, erases }: Reading): Generator<Line> {
  const { ok, anchored, pinned, recorder, run, time } = verdict;
  if (ok && anchored) {
    const name = run === undefined ? `an unnamed run of ${recorder}` : `${recorder}/${run}`;
    yield field('sealed', `as ${name}, at ${time}`);
    if (!pinned) yield field('', 'any recorder can seal any bundle: see --recorder and --run');
  }
  if (activity?.agent) yield field('agent', ...nameSpans(activity.agent));
  if (verdict.mode === 'replay') yield field('mode', 'a replay of another run');
  if (activity?.labels.length) yield field('labels', ...labelSpans(activity));
  for (const spans of erasureSpans(verdict.erasures)) yield field('erasure', ...spans);
  if (erases) {
    yield field('kind', describeErasureBundle(erases));
    yield field('reason', ...quoted(erases.reason));
  }
}

/** One that does not count has a note instead. */
export function erasureSpans(erasures: readonly ErasureFacts[] = []): Span[][] {
  return erasures
    .filter((erasure) => erasure.counts)
    .map((erasure) => [
      `${erasure.remaining ? describeErased(erasure) : count(erasure.values, 'value')} at ${erasure.time}, for the reason `,
      ...quoted(erasure.reason),
    ]);
}

export function describeErasureBundle({ root, digests }: Erasure): string {
  return `an erasure, which names ${count(digests.length, 'value')} of the run with root ${root.slice(0, 16)}…`;
}

export function labelSpans({ labels }: Activity): Span[] {
  return labels.flatMap(([name, value], i) => [
    i === 0 ? '' : ', ',
    ...nameSpans(name),
    '=',
    ...quoted(value),
  ]);
}

function heading(item: Item): Span[] {
  const name = `${itemName(item)}  `;
  if (item.kind === 'line') return [name, ...nameSpans(item.role)];
  if (item.kind === 'step') return [name, ...nameSpans(item.role), item.final ? '  (final)' : ''];
  const { tool, outcome, error, observed } = item;
  const kind = outcome === 'error' && error!.kind !== 'tool_error' ? ` (${error!.kind})` : '';
  return [
    name,
    ...nameSpans(tool),
    `  ${item.isError ? 'ERROR (its output says so)' : OUTCOMES[outcome]}${kind}`,
    observed ? '  (observed, not gated)' : '',
  ];
}

function circumstances({ role, started, ended, openUntil, fault, observed }: CallItem): Line[] {
  const lines: Line[] = [];
  if (role !== 'assistant' && !(observed && role === 'observed'))
    lines.push(field('role', ...nameSpans(role)));
  if (started !== undefined) {
    const took = ended === undefined ? '' : `, for ${duration(Date.parse(ended) - Date.parse(started))}`;
    lines.push(field('started', `${started}${took}${observed ? " (the agent's word)" : ''}`));
  } else if (ended !== undefined) lines.push(field('ended', ended));
  if (openUntil) lines.push(field('overlap', `it ended after ${overlapName(openUntil)} had begun`));
  if (fault) lines.push(field('fault', `${fault}, injected by the recorder`));
  return lines;
}

export function overlapName(until: NonNullable<CallItem['openUntil']>): string {
  return 'call' in until ? `call ${until.call}` : `step ${until.step}`;
}

function duration(ms: number): string {
  return Math.abs(ms) < 1000 ? `${ms} ms` : `${ms / 1000} s`;
}
