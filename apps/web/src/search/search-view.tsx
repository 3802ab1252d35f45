import type { VNode } from 'preact';
import type { EntryQuery } from '#anchor';
import { searchAddress, type Cursor, type Order, type SearchPlace } from '../address.js';
import { EntryTable } from '../log/entry-table.js';
import type { ServedLog } from '../log/served-log.js';
import { Heading } from '../parts/frame.js';
import { Busy, Pending, useLoad } from '../parts/loading.js';
import { Pager } from '../parts/pager.js';
import { Panel } from '../parts/panel.js';
import { Text } from '../parts/text.js';
import { queryId } from './queries.js';
import { readPage, search, type Match, type ResultPage } from './search.js';

const ORDERS: [Order, string][] = [
  ['oldest', 'Oldest first'],
  ['newest', 'Newest first'],
];

export function SearchView({ log, place }: { log: ServedLog; place: SearchPlace }): VNode {
  const { text, order } = place;
  const load = useLoad(() => search(log, text, order), [log, text, order]);
  return (
    <>
      <Heading title={text === '' ? 'Entries' : 'Search'} />
      <p class="lead">
        {text !== '' && (
          <>
            For “<Text>{text}</Text>”.{' '}
          </>
        )}
        Open an entry to have it proved.
      </p>
      <div class="actions" role="group" aria-label="Order">
        {ORDERS.map(([value, name]) => (
          <button aria-pressed={value === order} onClick={() => (location.hash = searchAddress(text, value))}>
            {name}
          </button>
        ))}
      </div>
      {load.value?.map((match) => <Matches log={log} match={match} place={place} />) ?? (
        <Pending load={load} />
      )}
      {load.value?.length === 0 && (
        <Panel title="Nothing found" basis="log">
          <ul class="muted">
            <li>A root needs all its 64 hex digits.</li>
            <li>A run or a recorder needs its whole name.</li>
            <li>If a run’s name has capitals, give them as they are.</li>
          </ul>
        </Panel>
      )}
      {load.value?.some(({ query }) => query?.run !== undefined) && (
        <p class="hint below">Runs whose names are longer, or have other capitals, are not listed.</p>
      )}
    </>
  );
}

function Matches({ log, match, place }: { log: ServedLog; match: Match; place: SearchPlace }): VNode {
  const { query, page: first } = match;
  const { text, order, turned } = place;
  const list = query && queryId(query);
  const cursor = turned?.list === list ? turned?.cursor : undefined;
  const wanted = JSON.stringify(cursor);
  const load = useLoad(
    async () => ({ wanted, page: query && cursor ? await readPage(log, query, order, cursor) : first }),
    [first],
    wanted,
  );
  const page = load.value?.page ?? first;
  const arrived = !load.error && (load.value?.wanted === wanted || (!cursor && page === first));
  const turn = (to?: Cursor): (() => void) | undefined =>
    arrived && to
      ? () => (location.hash = searchAddress(text, order, { list: list!, cursor: to }))
      : undefined;
  return (
    <Panel title={describe(query)} basis="log">
      {load.error ? (
        <Pending load={load} />
      ) : (
        // The last page's rows hold the room unseen, so that the buttons stay under the pointer.
        <div class={arrived ? undefined : 'awaited'}>
          {!arrived && <Busy>Asking the log…</Busy>}
          {page.entries.length > 0 ? (
            <EntryTable entries={page.entries} />
          ) : (
            <p>
              This page has no entries. <a href={searchAddress(text, order)}>Go to the first.</a>
            </p>
          )}
        </div>
      )}
      {(page.previous ?? page.next) && (
        <Pager
          always
          position={arrived ? position(page, order) : ''}
          onBack={turn(page.previous)}
          onNext={turn(page.next)}
        />
      )}
    </Panel>
  );
}

function position({ entries, next }: ResultPage, order: Order): string {
  const range = `Entries ${entries[0]?.index} to ${entries.at(-1)?.index}`;
  return `${range}, ${order} first; ${next ? 'more follow' : 'these are the last'}`;
}

function describe(query?: EntryQuery): string {
  if (query === undefined) return 'The entry with this number';
  const { root, recorder, run } = query;
  if (root !== undefined) return 'Entries with this root';
  if (recorder === undefined) return run === undefined ? 'All entries' : `Runs named ${run}`;
  return run === undefined ? `Recorder ${recorder}` : `Run ${run} of ${recorder}`;
}
