import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { EntryQuery } from '#anchor';
import { EntryTable } from '../log/entry-table.js';
import type { ServedLog } from '../log/served-log.js';
import { Heading } from '../parts/frame.js';
import { Pending, useLoad } from '../parts/loading.js';
import { Pager } from '../parts/pager.js';
import { Panel } from '../parts/panel.js';
import { Text } from '../parts/text.js';
import { PAGE_LENGTH, search, type Match } from './search.js';

export function SearchView({ log, text }: { log: ServedLog; text: string }): VNode {
  const load = useLoad(() => search(log, text), [log, text]);
  return (
    <>
      <Heading title="Search" />
      <p class="lead">
        For “<Text>{text}</Text>”. Open an entry to have it proved.
      </p>
      {load.value?.map((match) => <Matches log={log} match={match} />) ?? <Pending load={load} />}
      {load.value?.length === 0 && (
        <Panel title="Nothing found" basis="log">
          <ul class="muted">
            <li>A root needs all its 64 hex digits.</li>
            <li>
              A run’s name alone is looked for only among the recorders of the latest entries. Put its
              recorder in front, as in <code>ci-prod deploy/4711</code>.
            </li>
            <li>If a run’s name has capitals, give them as they are.</li>
          </ul>
        </Panel>
      )}
    </>
  );
}

function Matches({ log, match: { query, page: first } }: { log: ServedLog; match: Match }): VNode {
  // The `after` of each page that was turned to.
  const [turned, setTurned] = useState<readonly number[]>([]);
  const after = turned.at(-1);
  const load = useLoad(
    async () => ({
      after,
      ...(after === undefined
        ? first
        : await log.reader.listEntries({ ...query, after, limit: PAGE_LENGTH })),
    }),
    [first],
    after,
  );
  const { entries, next } = load.value ?? first;
  const arrived = load.value?.after === after;
  return (
    <Panel title={describe(query)} basis="log">
      {load.error ? <Pending load={load} /> : <EntryTable entries={entries} />}
      <Pager
        position={`Page ${turned.length + 1}, oldest first`}
        onBack={after === undefined ? undefined : () => setTurned(turned.slice(0, -1))}
        onNext={next === undefined ? undefined : () => arrived && setTurned([...turned, next])}
      />
    </Panel>
  );
}

function describe(query?: EntryQuery): string {
  if (query === undefined) return 'The entry with this number';
  if (query.root !== undefined) return 'Entries with this root';
  return query.run === undefined ? `Recorder ${query.recorder}` : `Run ${query.run} of ${query.recorder}`;
}
