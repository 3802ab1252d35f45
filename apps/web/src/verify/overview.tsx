// The verdicts on several bundles, the worst first.
import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { counted, formatCount, formatMoment } from '../parts/format.js';
import { Icon } from '../parts/icon.js';
import { Failure, useLoad } from '../parts/loading.js';
import { Pager } from '../parts/pager.js';
import { Panel } from '../parts/panel.js';
import { Text } from '../parts/text.js';
import { Banner, Reservations } from './headline.js';
import { Message } from './message.js';
import type { Controls } from './next-step.js';
import { describeHit, describeHits, isMatch, SearchForm } from './search-form.js';
import { causeOf, dataOf, gradeOf, GRADES, LOGS_OWN_KEY, lookOf, withGaps, type Grade } from './standing.js';
import type { Verification } from './verification.js';
import type { Hit, Result, Search } from './worker/protocol.js';
import { Working } from './working.js';

const PER_PAGE = 25;
const WORST_FIRST = Object.keys(GRADES) as Grade[];
const byName = new Intl.Collator('en', { numeric: true });

interface SummaryProps {
  readonly results: readonly Result[];
  /** Something that was given was passed over. */
  readonly hasGaps: boolean;
  readonly controls: Controls;
}

export function Summary({ results, hasGaps, controls: { ownKey, job, onRetry } }: SummaryProps): VNode {
  const runs = results.filter(({ isErasure }) => !isErasure);
  const erasures = results.length - runs.length;
  const tally = tallyOf(runs);
  const [worst, count] = tally[0]!;
  const all = counted(runs.length, 'bundle');
  const share = worst === 'holds' ? all : `${formatCount(count)} of ${all}`;
  const look = { ...GRADES[worst], title: `${share} ${GRADES[worst].tally}` };
  const reservations = [
    !job.demands.recorder.trim() &&
      'Any recorder can anchor any bundle. To know whose these are, name the recorder.',
    'A run that was left out cannot be seen here. “holdfast audit” compares the bundles with all that the log holds.',
    !ownKey && LOGS_OWN_KEY,
  ];
  return (
    <Banner label="Overview" look={worst === 'holds' && hasGaps ? withGaps(look) : look}>
      <p>
        {tally.length > 1 &&
          `${tally.map(([grade, n]) => `${formatCount(n)} ${GRADES[grade].tally}`).join(', ')}. `}
        {erasures > 0 &&
          `Besides, ${counted(erasures, 'erasure is', 'erasures are')} logged, and listed last. `}
        {worst === 'holds' || worst === 'partly'
          ? 'Open one to read its run.'
          : 'Open one to see what to do.'}
      </p>
      <Reservations texts={reservations} />
      {results.some(({ verdict }) => verdict.remedy === 'try_again') && (
        <button onClick={onRetry}>Check again</button>
      )}
    </Banner>
  );
}

interface BundleListProps {
  readonly verification: Verification;
  readonly results: readonly Result[];
  readonly search?: Search;
  /** The one that is open. The list is hidden meanwhile, and keeps its place. */
  readonly open?: number;
  readonly onSearch: (search?: Search) => void;
  readonly onOpen: (bundle: number) => void;
}

export function BundleList({
  verification,
  results,
  search,
  open,
  onSearch,
  onOpen,
}: BundleListProps): VNode {
  const [text, setText] = useState('');
  const [start, setStart] = useState(0);
  const sorted = useMemo(() => {
    const rank = ({ verdict, isErasure }: Result): number =>
      isErasure ? WORST_FIRST.length : WORST_FIRST.indexOf(gradeOf(verdict));
    return [...results.entries()].sort(([, a], [, b]) => rank(a) - rank(b) || byName.compare(a.name, b.name));
  }, [results]);
  const { value: hits, error } = useLoad(async () => search && verification.ask('search', search), [search]);
  const isFound = (place: number): number => Number(isMatch(hits!.get(place)!));
  const searched = search
    ? sorted.filter(([place]) => hits?.has(place)).sort(([a], [b]) => isFound(b) - isFound(a))
    : sorted;
  const fold = (typed: string): string => typed.normalize('NFC').toLowerCase();
  const sought = fold(text.trim());
  const found = searched.filter(([, { name, verdict }]) =>
    fold(`${name}\n${verdict.recorder ?? ''}/${verdict.run ?? ''}\n${verdict.root ?? ''}`).includes(sought),
  );
  const page = found.slice(start, start + PER_PAGE);
  const turn = (to: number): (() => void) | undefined =>
    to >= 0 && to < found.length ? () => setStart(to) : undefined;

  const list = useRef<HTMLOListElement>(null);
  const lastOpen = useRef(open);
  useEffect(() => {
    if (open === undefined)
      list.current!.querySelector<HTMLElement>(`[value="${lastOpen.current}"]`)?.focus();
    lastOpen.current = open;
  }, [open]);

  return (
    <div hidden={open !== undefined}>
      <Panel title="Bundles">
        {results.length > PER_PAGE / 2 && (
          <label class="field">
            Find a bundle
            <input
              type="text"
              placeholder="Its folder, run or root"
              autocomplete="off"
              onInput={({ currentTarget }) => (setText(currentTarget.value), setStart(0))}
            />
          </label>
        )}
        <SearchForm onSearch={(asked) => (onSearch(asked), setStart(0))} />
        {error && <Failure error={error} />}
        {search && !hits && !error && <Working verification={verification} doing="Searching…" />}
        <p class="muted" role="status">
          {hits && describeHits([...hits.values()], results.length)}
        </p>
        {found.length === 0 && searched.length > 0 && <p class="muted">None has that name.</p>}
        <Pager
          position={`${formatCount(start + 1)} to ${formatCount(start + page.length)} of ${formatCount(found.length)}`}
          onBack={turn(start - PER_PAGE)}
          onNext={turn(start + PER_PAGE)}
        />
        <ol class="bundles" ref={list}>
          {page.map(([place, result]) => (
            <Row key={place} place={place} result={result} hit={hits?.get(place)} onOpen={onOpen} />
          ))}
        </ol>
      </Panel>
    </div>
  );
}

function Row({
  place,
  result,
  hit,
  onOpen,
}: { place: number; result: Result; hit?: Hit } & Pick<BundleListProps, 'onOpen'>): VNode {
  const { name, verdict } = result;
  const { ok, recorder, run, time, unchecked } = verdict;
  const { title, tone, icon } = lookOf(verdict);
  return (
    <li {...dataOf(verdict)}>
      <span class={`badge ${tone}`}>
        <Icon name={icon} />
      </span>
      <div>
        <p class="item-head">
          <button class="link" value={place} onClick={() => onOpen(place)}>
            <Text>{name}</Text>
          </button>
          <span class={`tag ${tone}`}>{title}</span>
        </p>
        {!ok && <Message short text={causeOf(verdict)} />}
        {unchecked.length > 0 && <Message text={unchecked.map(({ message }) => message).join('; ')} />}
        {ok && (
          <p class="muted">
            {run === undefined ? 'An unnamed run' : `Run ${run}`} of {recorder}, sealed {formatMoment(time!)}
          </p>
        )}
        {hit && <p>{describeHit(hit)}</p>}
      </div>
    </li>
  );
}

function tallyOf(results: readonly Result[]): [Grade, number][] {
  const grades = results.map(({ verdict }) => gradeOf(verdict));
  return WORST_FIRST.map((grade): [Grade, number] => [
    grade,
    grades.filter((each) => each === grade).length,
  ]).filter(([, count]) => count > 0);
}
