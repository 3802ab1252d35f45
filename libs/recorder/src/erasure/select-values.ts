// What a request selects in one run.
import type { BundleFiles, Inspection } from '#bundle';
import {
  isMailAddress,
  itemName,
  readActivity,
  selectAny,
  type Activity,
  type Selection,
  type Selectors,
} from '#verify';
import { ErasureError, type ValueSelectors } from './request.js';

const LISTED = { runs: 20, items: 20 } as const;

export interface SelectedValues extends Pick<Selection, 'items' | 'plain'> {
  readonly activity: Activity;
  /** Of the selected items' hidden values, whether or not their openings are there. */
  readonly digests: ReadonlySet<string>;
}

/** `bundle` was inspected with its records. */
export async function selectValues(
  files: BundleFiles,
  bundle: Inspection,
  { calls, tools, matches, wholeWords, all }: ValueSelectors,
): Promise<SelectedValues> {
  const activity = await readActivity(files, bundle);
  const selection = selectAny(activity, { calls, tools, matches, wholeWords });
  const items = all ? activity.items : selection.items;
  return { activity, items, plain: selection.plain, digests: new Set(items.flatMap((item) => item.digests)) };
}

/** Whether one of the selectors, taken alone, chose any of the items. */
export function selects({ activity, items }: SelectedValues, selector: Selectors): boolean {
  return selectAny({ ...activity, items }, selector).items.length > 0;
}

/** The selected items that may be about somebody else, as `ana@example.com` selects `diana@example.com`. */
export function byPartOfWord(
  { activity, items }: SelectedValues,
  { calls, tools, matches, all }: ValueSelectors,
): string[] {
  if (all || matches === undefined) return [];
  const sure = new Set(selectAny({ ...activity, items }, { calls, tools, matches, wholeWords: true }).items);
  return items.filter((item) => !sure.has(item)).map(itemName);
}

/** The items that `wholeWords` kept from being selected. */
export function leftByWholeWords(
  { activity, items }: SelectedValues,
  { matches, wholeWords }: ValueSelectors,
): string[] {
  if (!wholeWords) return [];
  const chosen = new Set(items);
  return selectAny(activity, { matches })
    .items.filter((item) => !chosen.has(item))
    .map(itemName);
}

/**
 * A text that is a whole word here and part of a longer one there may mean two people, and so may an e-mail address
 * that is part of another. Only the user can say which is meant.
 */
export class AmbiguousTexts {
  readonly #texts: { text: string; isWord: boolean; parts: [path: string, items: string[]][] }[];

  constructor(private readonly selectors: ValueSelectors) {
    const { matches = [], wholeWords, partsOfWords } = selectors;
    this.#texts = (wholeWords || partsOfWords ? [] : matches).map((text) => ({
      text,
      isWord: isMailAddress(text),
      parts: [],
    }));
  }

  see(path: string, selected: SelectedValues): void {
    if (this.#texts.length === 0) return;
    const doubtful = new Set(byPartOfWord(selected, this.selectors));
    const items = selected.items.filter((item) => doubtful.has(itemName(item)));
    for (const each of this.#texts) {
      const matches = [each.text];
      each.isWord ||= selects(selected, { matches, wholeWords: true });
      const names = selectAny({ ...selected.activity, items }, { matches }).items.map(itemName);
      if (names.length > 0) each.parts.push([path, names]);
    }
  }

  /** `outcome` is such as "nothing was erased". The message does not quote a text. */
  refuse(outcome: string): void {
    const causes = this.#texts.flatMap(({ isWord, parts }, i) => {
      if (!isWord || parts.length === 0) return [];
      const places = parts.map(([path, names]) => `${path} (${listed(names, LISTED.items)})`);
      return `${textName(i, this.#texts.length)} is only part of a longer word, which may be somebody else's, in ${listed(places, LISTED.runs)}`;
    });
    if (causes.length > 0) throw new ErasureError('ambiguous_match', `${outcome}: ${causes.join('; ')}`);
  }
}

function listed(names: readonly string[], limit: number): string {
  return names.slice(0, limit).join(', ') + (names.length > limit ? ` and ${names.length - limit} more` : '');
}

function textName(index: number, total: number): string {
  return total === 1 ? 'the text to match' : `text number ${index + 1}`;
}

/** The selectors that have yet to choose anything. A mistyped one must not pass for a job done. */
export class UnusedSelectors {
  /** By a name that does not quote a text to match. */
  readonly #left = new Map<string, Selectors>();

  constructor({ calls = [], tools = [], matches = [], wholeWords }: Selectors) {
    for (const call of calls) this.#left.set(`call ${call}`, { calls: [call] });
    for (const tool of tools)
      this.#left.set(`call of a tool that matches ${tool} (in its whole name, where * stops at a dot)`, {
        tools: [tool],
      });
    for (const [i, text] of matches.entries()) {
      const name = `value with ${textName(i, matches.length)}${wholeWords ? ' as a whole word' : ''}`;
      this.#left.set(name, { matches: [text], wholeWords });
    }
  }

  see(selected: SelectedValues): void {
    for (const [name, selector] of this.#left) if (selects(selected, selector)) this.#left.delete(name);
  }

  /** Such as "no call 7"; undefined if all were used. */
  describe(): string | undefined {
    return this.#left.size === 0
      ? undefined
      : [...this.#left.keys()].map((name) => `no ${name}`).join(', and ');
  }
}
