// The one selection of `show`, `disclose`, `erase` and the page. Its unit is an item.
import { compileGlob } from '#bundle';
import { VerifyError } from '../problems/errors.js';
import { contentsOf, type Activity, type Item, type Label } from './activity.js';
import { foldText, TextSearch } from './text-search.js';
import { readValue } from './value.js';

/** Several of one kind add up. */
export interface Selectors {
  readonly calls?: readonly number[];
  /** Patterns, as in a policy. */
  readonly tools?: readonly string[];
  readonly matches?: readonly string[];
  readonly wholeWords?: boolean;
  /** For a reader: only the calls that were blocked or made phantoms. */
  readonly refused?: boolean;
  /** They choose whole runs: a run must have each name, with one of the values that are given for it. */
  readonly labels?: readonly Label[];
}

/** Where a text was found that no opening holds, so that nothing can withhold or erase it. */
export interface PlainPlace {
  /** `value`: one that is not hidden. */
  readonly place:
    | 'agent'
    | 'label'
    | 'server'
    | 'role'
    | 'tool'
    | 'rule'
    | 'reason'
    | 'id'
    | 'case'
    | 'value';
  /** Absent for the first three, which belong to the run. */
  readonly item?: Item;
}

export interface Selection {
  readonly items: readonly Item[];
  /** Those not selected that might have been, had the text search seen their withheld or erased values. */
  readonly unsearched: readonly Item[];
  readonly plain: readonly PlainPlace[];
  /** Call numbers that were asked for, and that the run does not have. */
  readonly absentCalls: readonly number[];
  /** `unknown`: labels were asked for, and the run's cannot be read. Only with `yes` is anything selected. */
  readonly hasLabels: 'yes' | 'no' | 'unknown';
}

/** Throws for an empty text or pattern, as an unset variable gives, which would select everything or nothing. */
export function checkSelectors({ tools = [], matches = [] }: Selectors): void {
  if (matches.some((text) => foldText(text).trim() === ''))
    throw new VerifyError('usage', 'the text to match is empty; give the text to look for');
  if (tools.some((pattern) => pattern.trim() === ''))
    throw new VerifyError(
      'usage',
      'the tool pattern is empty; give a name, or a pattern such as "payments.*"',
    );
}

/** For `disclose` and `erase`: the items that any selector chooses. A text chooses an item by its values alone. */
export function selectAny(activity: Activity, selectors: Selectors): Selection {
  return select(activity, selectors, false);
}

/** For a reader: the items that every kind of selector chooses. A text also counts in a name, a role or a reason. */
export function selectAll(activity: Activity, selectors: Selectors): Selection {
  return select(activity, selectors, true);
}

function select(activity: Activity, selectors: Selectors, narrows: boolean): Selection {
  checkSelectors(selectors);
  const { calls = [], tools = [], matches = [], labels = [] } = selectors;
  const search = matches.length > 0 ? new TextSearch(matches, selectors.wholeWords) : undefined;
  const numbers = new Set(calls);
  const globs = tools.map((pattern) => compileGlob(pattern.trim()));
  const hasNumber = (item: Item): boolean => item.kind === 'call' && numbers.has(item.call);
  const hasTool = (item: Item): boolean =>
    item.kind === 'call' && globs.some((glob) => glob(item.tool.toLowerCase()));

  const hasLabels = matchLabels(activity, labels);
  const total = activity.items.reduce((sum, { kind }) => sum + Number(kind === 'call'), 0);
  const absentCalls = [...numbers].filter((call) => !(Number.isInteger(call) && call >= 0 && call < total));
  const [items, unsearched, plain]: [Item[], Item[], PlainPlace[]] = [[], [], []];
  const selection = { items, unsearched, plain, absentCalls, hasLabels };
  if (hasLabels !== 'yes') return selection;

  if (search) plain.push(...runPlaces(activity, search));
  for (const item of activity.items) {
    if (narrows && ((numbers.size > 0 && !hasNumber(item)) || (globs.length > 0 && !hasTool(item)))) continue;
    if (selectors.refused && !(item.kind === 'call' && item.refusal)) continue;
    const found = search && searchItem(item, search);
    for (const place of found?.places ?? []) plain.push({ place, item });
    const isChosen = narrows
      ? !found || found.inValue || found.places.length > 0
      : found?.inValue || hasNumber(item) || hasTool(item);
    if (isChosen) items.push(item);
    else if (found?.hasGap) unsearched.push(item);
  }
  return selection;
}

function matchLabels(
  { labels, detailsUnreadable }: Activity,
  asked: readonly Label[],
): Selection['hasLabels'] {
  if (asked.length === 0) return 'yes';
  if (detailsUnreadable) return 'unknown';
  const fold = (label: Label): string[] => label.map((text) => foldText(text).trim());
  const [own, wanted] = [labels.map(fold), asked.map(fold)];
  const met = wanted.filter(([name, value]) => own.some((label) => label[0] === name && label[1] === value));
  return wanted.every(([name]) => met.some((label) => label[0] === name)) ? 'yes' : 'no';
}

function runPlaces({ agent = '', labels, mcpServer = {} }: Activity, search: TextSearch): PlainPlace[] {
  const places: PlainPlace[] = [];
  if (search.inText(agent)) places.push({ place: 'agent' });
  if (labels.flat().some((text) => search.inText(text))) places.push({ place: 'label' });
  if (Object.values(mcpServer).some((value) => search.inValue(readValue(value))))
    places.push({ place: 'server' });
  return places;
}

function searchItem(
  item: Item,
  search: TextSearch,
): { inValue: boolean; hasGap: boolean; places: PlainPlace['place'][] } {
  const places: PlainPlace['place'][] = [];
  const look = (place: PlainPlace['place'], text = ''): unknown => search.inText(text) && places.push(place);
  look('role', item.role);
  if (item.kind === 'line') look('case', item.case);
  if (item.kind === 'call') {
    look('tool', item.tool);
    look('rule', item.refusal?.rule);
    look('reason', item.refusal?.reason);
    look('id', item.id);
  }
  let [inHidden, inPlain, hasGap] = [false, false, false];
  for (const [, content] of contentsOf(item)) {
    if (content.state !== 'shown') hasGap = true;
    else if (content.digest === undefined) inPlain ||= search.inValue(readValue(content.value));
    else inHidden ||= search.inValue(readValue(content.value));
  }
  if (inPlain) places.push('value');
  return { inValue: inHidden || inPlain, hasGap, places };
}
