// The search of all the runs that were given, as `holdfast show` makes it.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted, formatCount } from '../parts/format.js';
import { TextField } from '../parts/text-field.js';
import type { Hit, Search } from './worker/protocol.js';

/** A search reads every run again, so it waits for Enter. Typing ends the last, which the fields no longer state. */
export function SearchForm({ onSearch }: { onSearch: (search?: Search) => void }): VNode {
  const [fields, setFields] = useState({ text: '', tool: '', label: '' });
  const submit = (event: Event): void => {
    event.preventDefault();
    if (Object.values(fields).every((typed) => typed.trim() === '')) return;
    const { text, tool, label } = fields;
    const [name = '', ...value] = label.split('=');
    onSearch({ text, tool, labels: label.trim() === '' ? [] : [[name, value.join('=')]] });
  };
  const field = (name: keyof typeof fields, label: string, placeholder: string, more?: object): VNode => (
    <TextField
      label={label}
      dir="auto"
      value={fields[name]}
      placeholder={placeholder}
      onType={(text) => (setFields({ ...fields, [name]: text }), onSearch())}
      {...more}
    />
  );
  return (
    <form class="run-search" onSubmit={submit}>
      {field('text', 'With text', 'Any words')}
      {field('tool', 'With tool', 'payments.*')}
      {field('label', 'With label', 'ticket=4711', {
        pattern: String.raw`\s*|[^=]+=.*`,
        title: 'A name and a value, as in ticket=4711',
      })}
      <button>Search the runs</button>
    </form>
  );
}

export function isMatch({ items, inDetails }: Hit): boolean {
  return items > 0 || inDetails;
}

export function describeHits(hits: readonly Hit[], bundles: number): string {
  const gaps = hits.filter(({ hasGap }) => hasGap).length;
  const found = `Found in ${formatCount(hits.filter(isMatch).length)} of ${counted(bundles, 'bundle')}`;
  return gaps === 0 ? `${found}.` : `${found}, but ${formatCount(gaps)} could not be searched in full.`;
}

export function describeHit({ items, inDetails, hasGap }: Hit): string {
  return [
    items > 0 && `${counted(items, 'step or call matches', 'steps and calls match')}.`,
    inDetails && 'The text is in a label, or in the name of its agent or server.',
    hasGap && 'Not searched in full: some of it is withheld, erased or unreadable.',
  ]
    .filter(Boolean)
    .join(' ');
}
