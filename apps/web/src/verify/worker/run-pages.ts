// A run as `holdfast show` reads and searches it, in pieces small enough to draw.
import {
  contentLines,
  contentsOf,
  itemName,
  selectAll,
  type Activity,
  type Content,
  type ContentName,
  type CountedErasure,
  type Item,
  type Line,
  type Selection,
  type Selectors,
  type Span,
} from '#verify';
import {
  ITEMS_PER_PAGE,
  type Excerpt,
  type Filter,
  type RunOutline,
  type RunPage,
  type RunQuery,
  type ShownItem,
  type ShownValue,
} from './protocol.js';

/** In characters, as all lengths here. A line counts as a full one at least, so this is 16 lines at most. */
const FIRST_LENGTH = 1280;
const LINE_LENGTH = 80;
/** Of a name or a reason. No real one comes near it. */
const MAX_NAME = 4000;

const isRefused = (item: Item): boolean => item.kind === 'call' && item.refusal !== undefined;
const FILTERS: Record<Filter, (item: Item) => boolean> = {
  all: () => true,
  refused: isRefused,
  failed: (item) => item.kind === 'call' && (item.isError ?? ['error', 'dropped'].includes(item.outcome)),
  approvals: (item) => item.kind === 'call' && item.approval !== undefined,
  missing: (item) => contentsOf(item).some(([, { state }]) => state !== 'shown'),
};

export class RunPages {
  /** Turning a page must not search again. */
  private last?: { key: string; selection: Selection };

  constructor(
    private readonly activity: Activity,
    private readonly erased: ReadonlyMap<string, CountedErasure>,
  ) {}

  outline(): RunOutline {
    const { agent, labels, mcpServer, detailsUnreadable, items } = this.activity;
    const counts = Object.entries(FILTERS).map(([name, keeps]) => [name, items.filter(keeps).length]);
    return {
      agent: agent && shorten(agent),
      labels,
      detailsUnreadable,
      server: mcpServer && excerptOf({ state: 'shown', value: mcpServer }, FIRST_LENGTH),
      counts: Object.fromEntries(counts) as RunOutline['counts'],
    };
  }

  page(query: RunQuery): RunPage {
    const selection = this.select(query);
    const found = selection.items.filter(FILTERS[query.filter]);
    const place = Math.max(0, Math.min(query.place, found.length - 1));
    const start = place - (place % ITEMS_PER_PAGE);
    const items = found.slice(start, start + ITEMS_PER_PAGE).map((item, i, page) => {
      const step = isRefused(item) && found.length < this.activity.items.length && this.stepBefore(item);
      const isInSight = step && page.slice(0, i).includes(step);
      return { ...this.show(item), context: step && !isInSight ? this.show(step) : undefined };
    });
    const unsearched = selection.unsearched.filter(FILTERS[query.filter]).length;
    return { query, start, found: found.length, items, unsearched };
  }

  excerpt(item: number, name: ContentName, length: number): Excerpt {
    return excerptOf(this.content(item, name), length);
  }

  wholeValue(item: number, name: ContentName): Blob {
    const lines = [...contentLines(this.content(item, name))];
    const top = lines[0]!.spans.length === 0 ? 1 : 0;
    const texts = lines
      .slice(top)
      .map(({ depth, spans }) => `${'  '.repeat(depth - top)}${spans.map(textOf).join('')}\n`);
    return new Blob(texts, { type: 'application/octet-stream' });
  }

  private select({ text, tool }: RunQuery): Selection {
    const key = JSON.stringify([text, tool]);
    if (this.last?.key !== key)
      this.last = { key, selection: selectAll(this.activity, selectorsOf({ text, tool })) };
    return this.last.selection;
  }

  private content(item: number, name: ContentName): Content {
    return new Map(contentsOf(this.activity.items[item]!)).get(name)!;
  }

  /** The call's own step if that has any text, or else the last that the agent said before it. */
  private stepBefore({ index, step }: Item): Item | undefined {
    const { items } = this.activity;
    return (
      items.find((item) => item.kind === 'step' && item.step === step) ??
      items.findLast((item) => item.kind === 'step' && item.index < index)
    );
  }

  private show(item: Item): ShownItem {
    const values = contentsOf(item).map(([name, content]): ShownValue => {
      if (content.state === 'shown') return { name, state: 'shown', ...excerptOf(content, FIRST_LENGTH) };
      if (content.state === 'withheld') return { name, state: 'withheld' };
      const { time, reason } = this.erased.get(content.digest)!;
      return { name, state: 'erased', time, reason: shorten(reason) };
    });
    const shown = {
      kind: item.kind,
      index: item.index,
      name: itemName(item),
      role: shorten(item.role),
      values,
    };
    if (item.kind === 'step') return { ...shown, final: item.final };
    if (item.kind === 'line') return { ...shown, subject: shorten(item.case) };
    const { outcome, isError, refusal, fault, observed, openUntil, started, ended } = item;
    return {
      ...shown,
      subject: shorten(item.tool),
      outcome,
      isError,
      errorKind: item.error?.kind,
      approved: item.approval?.approved,
      refusal: refusal && { rule: refusal.rule && shorten(refusal.rule), reason: shorten(refusal.reason) },
      fault,
      observed,
      openUntil,
      started,
      ended,
    };
  }
}

export function selectorsOf({ text, tool }: Pick<RunQuery, 'text' | 'tool'>): Selectors {
  const given = (typed: string): string[] => (typed.trim() === '' ? [] : [typed]);
  return { matches: given(text), tools: given(tool) };
}

function excerptOf(content: Content, length: number): Excerpt {
  const lines: Line[] = [];
  let room = length;
  for (const line of contentLines(content)) {
    if (room <= 0) return { lines, isCut: true };
    const spans: Span[] = [];
    let used = 0;
    for (const span of line.spans) {
      const text = textOf(span);
      if (typeof span !== 'string' && used + text.length > Math.max(room, LINE_LENGTH)) {
        spans.push({ text: cutAt(text, room - used) });
        return { lines: [...lines, { ...line, spans }], isCut: true };
      }
      spans.push(span);
      used += text.length;
    }
    lines.push({ ...line, spans });
    room -= Math.max(used, LINE_LENGTH);
  }
  return { lines, isCut: false };
}

function textOf(span: Span): string {
  return typeof span === 'string' ? span : span.text;
}

function shorten(text: string): string {
  return text.length > MAX_NAME ? `${cutAt(text, MAX_NAME)}…` : text;
}

/** Never through the middle of a character. */
function cutAt(text: string, length: number): string {
  return text.slice(0, Math.max(0, length)).replace(/[\ud800-\udbff]$/, '');
}
