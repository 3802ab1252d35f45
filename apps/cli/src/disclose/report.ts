import type { Disclosure } from '#recorder';
import { describePartOfWord } from '../erase/report.js';
import { but, count } from '../output/print.js';

const LISTED_ITEMS = 50;
const LISTED_NAMES = 20;

function headline(
  out: string,
  { shown, total, partOfWord }: Disclosure,
  unchecked: readonly string[],
): string {
  const open = partOfWord.length > 0 ? [describePartOfWord(partOfWord), ...unchecked] : unchecked;
  return `${out}: discloses ${shown} of ${count(total, 'hidden value')}${but(open)}`;
}

/** It names what is shown, and quotes no hidden value. */
export function describeDisclosure(
  out: string,
  disclosure: Disclosure,
  unchecked: readonly string[],
  warning?: string,
): string[] {
  const { items, erasures, readable } = disclosure;
  const lines = items.slice(0, LISTED_ITEMS).map(({ name, tool, shown, gone }) => {
    const parts = [shown.join(', '), gone.length > 0 && `no opening is left for ${gone.join(', ')}`];
    return `  ${name}${tool === undefined ? '' : ` (${tool})`}: ${parts.filter(Boolean).join('; ')}`;
  });
  if (items.length > LISTED_ITEMS) lines.push('  … (--json lists them all)');
  const rows = {
    agent: readable.agent ? [readable.agent] : [],
    labels: readable.labels.map(([name, value]) => `${name}=${value}`),
    roles: readable.roles,
    tools: readable.tools,
    refusals: readable.refusals,
    erasures: erasures.map(({ reason }) => reason),
  };
  return [
    headline(out, disclosure, unchecked),
    ...(warning === undefined ? [] : [`Warning: ${warning}.`]),
    ...(lines.length > 0 ? ['', ...lines] : []),
    '',
    "Readable in any case: the run's name, any MCP server's, the order, ids and times of all calls, how each ended, and:",
    ...Object.entries(rows).flatMap(([title, names]) => {
      const more = names.length > LISTED_NAMES ? ', … (--json lists them all)' : '';
      return names.length === 0
        ? []
        : `  ${title.padEnd(10)}${names.slice(0, LISTED_NAMES).join(', ')}${more}`;
    }),
  ];
}
