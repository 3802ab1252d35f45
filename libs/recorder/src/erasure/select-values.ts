// What a request selects in one run.
import type { BundleFiles, Inspection } from '#bundle';
import { itemName, readActivity, selectAny, type Activity, type Selection, type Selectors } from '#verify';

export interface SelectedValues extends Pick<Selection, 'items' | 'plain'> {
  readonly activity: Activity;
  /** Of the selected items' hidden values, whether or not their openings are there. */
  readonly digests: ReadonlySet<string>;
}

/** `bundle` was inspected with its records. */
export async function selectValues(
  files: BundleFiles,
  bundle: Inspection,
  { calls, tools, matches, all }: Selectors & { readonly all?: boolean },
): Promise<SelectedValues> {
  const activity = await readActivity(files, bundle);
  const selection = selectAny(activity, { calls, tools, matches });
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
  { calls, tools, matches, all }: Selectors & { readonly all?: boolean },
): string[] {
  if (all || matches === undefined) return [];
  const sure = new Set(selectAny({ ...activity, items }, { calls, tools, matches, wholeWords: true }).items);
  return items.filter((item) => !sure.has(item)).map(itemName);
}

/** The selectors that have yet to choose anything. A mistyped one must not pass for a job done. */
export class UnusedSelectors {
  /** By a name that does not quote a text to match. */
  readonly #left = new Map<string, Selectors>();

  constructor({ calls = [], tools = [], matches = [] }: Selectors) {
    for (const call of calls) this.#left.set(`call ${call}`, { calls: [call] });
    for (const tool of tools) this.#left.set(`call of a tool that matches ${tool}`, { tools: [tool] });
    for (const [i, text] of matches.entries()) {
      const which = matches.length === 1 ? 'the text to match' : `text number ${i + 1}`;
      this.#left.set(`value with ${which}`, { matches: [text] });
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
