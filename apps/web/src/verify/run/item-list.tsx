import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Verdict } from '#verify';
import { counted, formatCount } from '../../parts/format.js';
import { Busy, Failure, useLoad } from '../../parts/loading.js';
import { Pager } from '../../parts/pager.js';
import { Panel } from '../../parts/panel.js';
import { TextField } from '../../parts/text-field.js';
import {
  ITEMS_PER_PAGE,
  type Filter,
  type RunOutline,
  type RunPage,
  type RunQuery,
  type Search,
} from '../worker/protocol.js';
import { ItemView } from './item.js';
import type { OpenRun } from './value.js';

const WHOLE_RUN: RunQuery = { text: '', tool: '', filter: 'all', place: 0 };
const TYPING_PAUSE_MS = 200;
const FILTERS: Record<Filter, string> = {
  all: 'All',
  refused: 'Refused',
  failed: 'Failed',
  approvals: 'Approvals',
  missing: 'Withheld or erased',
};

interface ItemListProps {
  readonly run: OpenRun;
  readonly verdict: Verdict;
  readonly outline: RunOutline;
  /** The one that found this run among others. */
  readonly search?: Search;
}

export function ItemList({
  run,
  verdict,
  outline: { counts, detailsUnreadable },
  search,
}: ItemListProps): VNode {
  const [query, setQuery] = useState({ ...WHOLE_RUN, text: search?.text ?? '', tool: search?.tool ?? '' });
  /** The item that the reader asked to see in its place. */
  const [sought, setSought] = useState<number>();
  const change = (changed: Partial<RunQuery>, item?: number): void => {
    setQuery({ ...query, place: 0, ...changed });
    setSought(item);
  };
  const typed = usePaused(JSON.stringify([query.text, query.tool]));
  const { value: page, error } = useLoad(
    () => run.verification.ask('page', run.bundle, query),
    [run, typed, query.filter],
    query.place,
  );
  const isCurrent = page?.query.text === query.text && page.query.tool === query.tool;
  const field = (name: 'text' | 'tool', label: string, placeholder: string): VNode => (
    <TextField
      label={label}
      dir="auto"
      value={query[name]}
      placeholder={placeholder}
      onType={(text) => change({ [name]: text })}
    />
  );
  const filters = (Object.keys(FILTERS) as Filter[]).filter((filter) => counts[filter] > 0);

  return (
    <Panel title="Steps and calls" basis={verdict.ok ? 'proved' : 'bundle'}>
      {verdict.ok && verdict.covers === 'root' && verdict.kind === 'agent' && (
        <p class="notice warn">
          Only the root is covered, so times and the letter case of tool names may have been changed.
        </p>
      )}
      {detailsUnreadable && (
        <p class="notice warn">
          Its run_details.json is missing, changed or malformed, so times and labels are left out.
        </p>
      )}
      <div class="run-search">
        {field('text', 'Find text', 'A name, a number, any words')}
        {field('tool', 'Tool', 'payments.*')}
      </div>
      {filters.length > 1 && (
        <div class="actions" role="group" aria-label="Show">
          {filters.map((filter) => (
            <button aria-pressed={query.filter === filter} onClick={() => change({ filter })}>
              {FILTERS[filter]} <span class="muted">{formatCount(counts[filter])}</span>
            </button>
          ))}
        </div>
      )}
      {error && <Failure error={error} />}
      {!error && !isCurrent && <Busy>Reading the run…</Busy>}
      {!error && isCurrent && (
        <Page run={run} page={page} all={counts.all} sought={sought} onChange={change} />
      )}
    </Panel>
  );
}

interface PageProps {
  readonly run: OpenRun;
  readonly page: RunPage;
  readonly all: number;
  readonly sought?: number;
  readonly onChange: (changed: Partial<RunQuery>, sought?: number) => void;
}

function Page({
  run,
  page: { start, found, items, unsearched, query },
  all,
  sought,
  onChange,
}: PageProps): VNode {
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    const item = list.current!.querySelector<HTMLElement>('.sought');
    item?.focus({ preventScroll: true });
    item?.scrollIntoView({ block: 'center' });
    // The pager stays in sight, so a page may be turned from the end of the one before.
    if (!item && list.current!.getBoundingClientRect().top < 0) list.current!.scrollIntoView();
  }, [start]);
  const turn = (place: number): (() => void) | undefined =>
    place >= 0 && place < found ? () => onChange({ place }) : undefined;
  const isPart = found < all;
  return (
    <>
      <p class="muted" role="status">
        {all === 0 && 'The run has no steps.'}
        {isPart && `Found ${formatCount(found)} of ${formatCount(all)}.`}
        {found === 0 &&
          query.tool.trim() !== '' &&
          ' A tool is matched by its whole name; * stands for any part.'}
      </p>
      {unsearched > 0 && (
        <p class="notice warn">
          The search could not look at the withheld or erased values of{' '}
          {counted(unsearched, 'other step or call', 'other steps and calls')}.
        </p>
      )}
      <Pager
        position={`${formatCount(start + 1)} to ${formatCount(start + items.length)} of ${formatCount(found)}`}
        onBack={turn(start - ITEMS_PER_PAGE)}
        onNext={turn(start + ITEMS_PER_PAGE)}
      >
        <label>
          Go to{' '}
          <input
            type="number"
            min={1}
            max={found}
            onChange={({ currentTarget: { valueAsNumber } }) => turn(Math.min(valueAsNumber, found) - 1)?.()}
          />
        </label>
      </Pager>
      <ol class="items" ref={list}>
        {items.map((item) => (
          <li
            key={item.index}
            class={[item.kind, item.refusal && 'refused', item.index === sought && 'sought']
              .filter(Boolean)
              .join(' ')}
            tabIndex={item.index === sought ? -1 : undefined}
          >
            <ItemView run={run} item={item}>
              {isPart && (
                <button
                  class="link"
                  onClick={() => onChange({ ...WHOLE_RUN, place: item.index }, item.index)}
                >
                  Show in the run
                </button>
              )}
            </ItemView>
          </li>
        ))}
      </ol>
    </>
  );
}

/** The value, once it has stopped changing. A search of a large run takes seconds, and cannot be broken off. */
function usePaused(value: string): string {
  const [paused, setPaused] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setPaused(value), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return paused;
}
