import type { VNode } from 'preact';
import { isMark, type ListedEntry } from '#anchor';
import { entryAddress, searchAddress } from '../address.js';
import { describeKind, EntryTable } from '../log/entry-table.js';
import type { ServedLog } from '../log/served-log.js';
import { TimeAxis, timeScale } from '../log/time-axis.js';
import { counted, formatDuration, formatMoment } from '../parts/format.js';
import { Pending, useLoad } from '../parts/loading.js';
import { Panel } from '../parts/panel.js';
import { NEIGHBOURS, readRunEntries, type RunEntries } from './run-entries.js';

const MAX_ROWS = 2 * NEIGHBOURS;

export function RunTimeline({ log, shown }: { log: ServedLog; shown: ListedEntry }): VNode {
  const load = useLoad(() => readRunEntries(log, shown), [log, shown]);
  return (
    <Panel title="Timeline of the run" basis="log">
      {load.value ? <Timeline run={load.value} shown={shown} /> : <Pending load={load} />}
    </Panel>
  );
}

function Timeline({ run: { entries, gap }, shown }: { run: RunEntries; shown: ListedEntry }): VNode {
  const marks = entries.filter(({ entry }) => isMark(entry)).length;
  if (marks === 0 && shown.entry.previous === undefined)
    return <p class="muted">The run has no marks: it was first logged when it was sealed.</p>;

  const from = entries[0]!.entry.time;
  const last = entries.at(-1)!;
  const to = last.entry.time;
  const x = timeScale(from, to);
  const duration = to - from < 1000 ? 'under a second' : formatDuration(to - from);
  const ending = marks < entries.length ? `then the seal, in ${duration}` : 'and no seal yet';
  const summary = `${gap ? 'At least ' : ''}${counted(marks, 'mark')}, ${ending}.`;
  const first = Math.max(0, Math.min(entries.indexOf(shown) - MAX_ROWS / 2, entries.length - MAX_ROWS));
  const rows = entries.slice(first, first + MAX_ROWS);
  return (
    <>
      <p>{summary}</p>
      <svg class="timeline" role="img" aria-label={summary}>
        <line x1="0" x2="100%" y1="50%" y2="50%" />
        {gap && <line class="gap" x1={`${x(gap[0])}%`} x2={`${x(gap[1])}%`} y1="50%" y2="50%" />}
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
      {gap && <p class="hint">Only the marks at both ends, and around this entry, are drawn.</p>}
      <EntryTable entries={rows} current={shown.index} />
      {!rows.includes(last) && (
        <p>
          {isMark(last.entry) ? 'So far the' : 'The'} run ends with{' '}
          <a href={entryAddress(last.index)}>entry {last.index}</a>: {describeKind(last.entry)}, at{' '}
          {formatMoment(last.entry.time)}.
        </p>
      )}
      {entries.length > MAX_ROWS && (
        <p>
          <a href={searchAddress(`${shown.entry.recorder} ${shown.entry.run}`)}>All entries of this run</a>
        </p>
      )}
    </>
  );
}
