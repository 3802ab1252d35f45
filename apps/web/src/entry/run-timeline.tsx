import type { VNode } from 'preact';
import { isMark, type EntryPage, type ListedEntry } from '#anchor';
import { searchAddress } from '../address.js';
import { EntryTable } from '../log/entry-table.js';
import type { ServedLog } from '../log/served-log.js';
import { TimeAxis, timeScale } from '../log/time-axis.js';
import { counted, formatDuration } from '../parts/format.js';
import { Pending, useLoad } from '../parts/loading.js';
import { Panel } from '../parts/panel.js';

const MAX_DRAWN = 1000;
const MAX_ROWS = 10;

export function RunTimeline({ log, shown }: { log: ServedLog; shown: ListedEntry }): VNode {
  const { recorder, run } = shown.entry;
  const load = useLoad(
    () => log.reader.listEntries({ recorder, run, limit: MAX_DRAWN }),
    [log, recorder, run],
  );
  return (
    <Panel title="Timeline of the run" basis="log">
      {load.value ? <Timeline page={load.value} shown={shown} /> : <Pending load={load} />}
    </Panel>
  );
}

function Timeline({ page, shown }: { page: EntryPage; shown: ListedEntry }): VNode {
  const entries = [...page.entries.filter(({ index }) => index !== shown.index), shown].sort(
    (a, b) => a.index - b.index,
  );
  const marks = entries.filter(({ entry }) => isMark(entry)).length;
  if (marks === 0 && shown.entry.previous === undefined)
    return <p class="muted">The run has no marks: it was first logged when it was sealed.</p>;

  const from = entries[0]!.entry.time;
  const to = entries.at(-1)!.entry.time;
  const x = timeScale(from, to);
  const duration = to - from < 1000 ? 'under a second' : formatDuration(to - from);
  const ending = marks < entries.length ? `then the seal, in ${duration}` : 'and no seal yet';
  const summary =
    page.next === undefined
      ? `${counted(marks, 'mark')}, ${ending}.`
      : `The first ${counted(MAX_DRAWN, 'mark')}.`;
  const first = Math.max(0, Math.min(entries.indexOf(shown) - MAX_ROWS / 2, entries.length - MAX_ROWS));
  return (
    <>
      <p>{summary}</p>
      <svg class="timeline" role="img" aria-label={summary}>
        <line x1="0" x2="100%" y1="50%" y2="50%" />
        {entries.map(({ entry }) => (
          <circle
            class={isMark(entry) ? 'mark' : 'seal'}
            cx={`${x(entry.time)}%`}
            cy="50%"
            r={isMark(entry) ? 5 : 7}
          />
        ))}
        <circle class="here" cx={`${x(shown.entry.time)}%`} cy="50%" r="11" />
      </svg>
      <TimeAxis from={from} to={to} />
      <EntryTable entries={entries.slice(first, first + MAX_ROWS)} current={shown.index} />
      {entries.length > MAX_ROWS && (
        <p>
          <a href={searchAddress(`${shown.entry.recorder} ${shown.entry.run}`)}>All entries of this run</a>
        </p>
      )}
    </>
  );
}
