// One JSON object, written as the bundles are read. So `ok` comes last.
import { spellNumber, tagOf, type JsonObject } from '#bundle';
import { escapeControls } from '../output/print.js';
import type { Ending, Format, Reading } from './reading.js';

export class JsonFormat implements Format {
  #isFirst = true;

  *start(): Generator<string> {
    yield '{"results":[';
  }

  *run({ name, status, verdict, notes, activity, selection, erases }: Reading): Generator<string> {
    const { agent, hidden, labels = [], mcpServer } = activity ?? {};
    const about = {
      bundle: name,
      status,
      verdict,
      notes,
      erases,
      hidden,
      agent,
      labels: Object.fromEntries(labels),
      mcpServer,
      unsearched: selection?.unsearched.map((item) =>
        item.kind === 'call' ? { call: item.call } : { step: item.step },
      ),
    };
    yield `${this.#isFirst ? '' : ','}${write(about).slice(0, -1)},"items":[`;
    this.#isFirst = false;
    // An item that a script has picked out still says how far it can be relied on.
    for (const [i, item] of (selection?.items ?? []).entries())
      yield (i === 0 ? '' : ',') + write({ status, ...item });
    yield ']}';
  }

  *end({ json }: Ending): Generator<string> {
    yield `],${write(json).slice(1)}\n`;
  }
}

/** The escapes of `escapeControls` are JSON's own, so a parser gets the original text back. */
function write(value: object): string {
  return escapeControls(spell(value, false));
}

/** As `JSON.stringify`, but for a stored value's numbers, which keep every digit and need no tag. */
function spell(value: unknown, isStored: boolean): string {
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (Array.isArray(value)) return `[${value.map((item) => spell(item, isStored)).join()}]`;
  const number = isStored ? numberIn(value as JsonObject) : undefined;
  if (number !== undefined) return number;
  const isContent = 'state' in value;
  let text = '';
  for (const [name, member] of Object.entries(value)) {
    if (member !== undefined)
      text += `,${JSON.stringify(name)}:${spell(member, isStored || (isContent && name === 'value'))}`;
  }
  return `{${text.slice(1)}}`;
}

function numberIn(json: JsonObject): string | undefined {
  const [tag, text] = tagOf(json) ?? [];
  if (typeof text !== 'string') return undefined;
  if (tag === 'bigint') return /^(?:0|-?[1-9]\d*)$/.test(text) ? text : undefined;
  return tag === 'number' && Number.isFinite(Number(text)) && spellNumber(Number(text)) === text
    ? text
    : undefined;
}
