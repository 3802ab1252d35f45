import type { VNode } from 'preact';
import { isMark, type Entry, type ListedEntry } from '#anchor';
import { entryAddress, searchAddress } from '../address.js';
import { counted, formatMoment, shortDigest } from '../parts/format.js';

export function describeKind(entry: Entry): string {
  if (!isMark(entry)) return 'Seal';
  return entry.events === 0 ? 'Opening mark' : `Mark after ${counted(entry.events, 'event')}`;
}

/** An entry's names are ASCII with no control characters, or it would not have been parsed. */
export function EntryTable({
  entries,
  current,
}: {
  entries: readonly ListedEntry[];
  current?: number;
}): VNode {
  return (
    <table class="entries">
      <thead>
        <tr>
          {['Entry', 'Kind', 'Recorder', 'Run', 'Root', 'Time'].map((name) => (
            <th scope="col">{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {entries.map(({ index, entry }) => (
          <tr key={index} aria-current={index === current || undefined}>
            <th scope="row">
              <a href={entryAddress(index)} aria-label={`Entry ${index}`}>
                {index}
              </a>
            </th>
            <td class={isMark(entry) ? 'muted' : undefined}>{describeKind(entry)}</td>
            <td>
              <a class="quiet" href={searchAddress(entry.recorder)}>
                {entry.recorder}
              </a>
            </td>
            <td>{entry.run ?? <span class="muted">unnamed</span>}</td>
            <td>
              <code title={entry.root}>{shortDigest(entry.root)}</code>
            </td>
            <td class="muted">{formatMoment(entry.time)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
