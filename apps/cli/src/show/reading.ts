// What `show` says of one bundle and of them all, in every format.
import { compileGlob, type Erasure } from '#bundle';
import {
  itemName,
  TextSearch,
  type Activity,
  type Item,
  type PlainPlace,
  type Selection,
  type Selectors,
  type Verdict,
} from '#verify';
import { count } from '../output/print.js';
import { headline, reservations } from '../verify/report.js';

/** `ok_in_part`: the first line says what was left open. `not_checked`: no log was asked, or could be. */
export type Status = 'ok' | 'ok_in_part' | 'not_checked' | 'failed' | 'could_not_tell';

export interface Reading {
  readonly name: string;
  readonly verdict: Verdict;
  readonly status: Status;
  readonly headline: string;
  /** Absent if the bundle yields no root. */
  readonly activity?: Activity;
  readonly selection?: Selection;
  /** If the bundle is an erasure, which has no items. */
  readonly erases?: Erasure;
  /** What a reader must know before relying on the items, or on their absence. */
  readonly notes: readonly string[];
}

/** Each gives pieces of text, so that a large run is never held whole. */
export interface Format {
  start(): Iterable<string>;
  run(reading: Reading): Iterable<string>;
  end(ending: Ending): Iterable<string>;
}

export interface Ending {
  readonly summary: readonly string[];
  /** The members of the `--json` object besides `results`. */
  readonly json: object;
}

export const STATUS_WORDS: Record<Status, string> = {
  ok: 'OK',
  ok_in_part: 'OK IN PART',
  not_checked: 'NOT CHECKED',
  failed: 'FAILED',
  could_not_tell: 'COULD NOT TELL',
};

export const NO_LOG = 'not checked against a log';

const IN_REASON = "The text is in this erasure's reason.";
const MAX_NAMED = 10;
const MAX_TOOLS_NAMED = 30;
const PLACES: Record<PlainPlace['place'], string> = {
  agent: "the agent's name",
  label: 'a label',
  server: "the MCP server's details",
  role: 'a role',
  tool: "a tool's name",
  rule: "a rule's id",
  reason: "a refusal's reason",
  id: "a call's id",
  case: "a case's id",
  value: 'a value that is not hidden',
};

export function toReading(
  { name, verdict, activity, selection, erases }: Omit<Reading, 'status' | 'headline' | 'notes'>,
  selectors: Selectors,
): Reading {
  const status = statusOf(verdict);
  const first =
    verdict.ok && status === 'not_checked'
      ? `${STATUS_WORDS[status]}  ${name}: ${NO_LOG}; ${unanchoredClaim(verdict)}${reservations(verdict.unchecked)}`
      : headline({ name, verdict });
  const notes = activity && selection ? notesOn(verdict, activity, selection) : [];
  if (activity === undefined && isSearch(selectors)) notes.push('It cannot be read, so it was not searched.');
  if (erases && new TextSearch(selectors.matches ?? [], selectors.wholeWords).inText(erases.reason))
    notes.push(IN_REASON);
  notes.push(...verdict.notes.map((note) => `${note}.`));
  return { name, verdict, status, headline: first, activity, selection, erases, notes };
}

export function isSearch({ calls, tools, matches, labels, refused = false }: Selectors): boolean {
  return refused || [calls, tools, matches, labels].some((given) => given !== undefined && given.length > 0);
}

/** Only a bundle that passes with no note, and in which the search saw everything and found nothing, goes unmentioned. */
export function isWorthSaying({ verdict, selection, notes }: Reading): boolean {
  if (!verdict.ok || selection === undefined || verdict.notes.length > 0 || notes.includes(IN_REASON))
    return true;
  const { items, unsearched, plain, hasLabels } = selection;
  return items.length + unsearched.length + plain.length > 0 || hasLabels === 'unknown';
}

function statusOf({ standing, anchored, unchecked }: Verdict): Status {
  if (standing === 'against') return 'failed';
  if (standing === 'could_not_tell') return standing;
  if (standing === 'wrong_use' || !anchored) return 'not_checked';
  return unchecked.length > 0 ? 'ok_in_part' : 'ok';
}

function unanchoredClaim({ checks }: Verdict): string {
  const hasDemands = checks.some(({ name, status }) => name === 'demands' && status === 'passed');
  return `it only agrees with itself${hasDemands ? ' and with what was demanded' : ''}`;
}

function notesOn(verdict: Verdict, activity: Activity, selection: Selection): string[] {
  const { unsearched, plain, absentCalls, hasLabels } = selection;
  const notes: string[] = [];
  if (!verdict.ok) notes.push("What follows is only the bundle's word. Do not rely on it.");
  else if (verdict.anchored && verdict.covers === 'root' && verdict.kind === 'agent') {
    notes.push(
      "Only the root is covered: times, ids, labels, the server, the agent's name and the letter case of tool names may have been changed.",
    );
  }
  if (activity.detailsUnreadable) {
    const lost = hasLabels === 'unknown' ? 'it may have the label' : 'times and labels are left out';
    notes.push(`Its run_details.json is missing, changed or malformed, so ${lost}.`);
  }
  if (absentCalls.length > 0) notes.push(`It has no call ${absentCalls.join(' or ')}.`);
  if (unsearched.length > 0)
    notes.push(`The search could not look at the withheld or erased values of ${named(unsearched)}.`);
  const places = new Set(plain.map(({ place }) => place));
  if (!activity.hidden) places.delete('value');
  if (places.size > 0) {
    const where = [...places].map((place) => PLACES[place]).join(', and in ');
    notes.push(`The text is in ${where}${activity.hidden ? ', which cannot be withheld or erased' : ''}.`);
  }
  return notes;
}

function named(items: readonly Item[]): string {
  const rest = items.length - MAX_NAMED;
  const names = items.slice(0, MAX_NAMED).map(itemName).join(', ');
  return rest > 0 ? `${names} and ${rest} more, which --json lists` : names;
}

/** The last lines, since the first may have scrolled away. */
export class Tally {
  readonly statuses = new Map<Status, number>();
  bundles = 0;
  #erasures = 0;
  readonly #tools = new Set<string>();
  items = 0;
  #withItems = 0;
  #withGaps = 0;

  add({
    status,
    activity,
    selection,
    erases,
  }: Pick<Reading, 'status' | 'activity' | 'selection' | 'erases'>): void {
    this.bundles++;
    if (erases) this.#erasures++;
    for (const item of activity?.items ?? [])
      if (item.kind === 'call') this.#tools.add(item.tool.toLowerCase());
    this.statuses.set(status, (this.statuses.get(status) ?? 0) + 1);
    this.items += selection?.items.length ?? 0;
    if (selection?.items.length) this.#withItems++;
    if (!selection || selection.unsearched.length > 0 || selection.hasLabels === 'unknown') this.#withGaps++;
  }

  lines(selectors: Selectors): string[] {
    const counts = (Object.keys(STATUS_WORDS) as Status[]).flatMap((status) =>
      this.statuses.has(status) ? `${this.statuses.get(status)} ${STATUS_WORDS[status]}` : [],
    );
    const all =
      this.#erasures === 0
        ? count(this.bundles, 'bundle')
        : `${count(this.bundles - this.#erasures, 'run')} and ${count(this.#erasures, 'erasure')}`;
    const verdicts = `Of ${all}: ${counts.join(', ')}.`;
    if (!isSearch(selectors)) return [verdicts];
    const found =
      this.items === 0
        ? 'No call or step matches'
        : `${this.items} ${this.items === 1 ? 'match' : 'matches'} in ${count(this.#withItems, 'bundle')}`;
    const gaps =
      this.#withGaps > 0 ? `, but ${count(this.#withGaps, 'bundle')} could not be searched in full` : '';
    return [`${found}${gaps}.`, ...this.#unknownTools(selectors), verdicts];
  }

  #unknownTools({ tools = [] }: Selectors): string[] {
    const known = [...this.#tools].sort();
    const unknown = tools.filter((pattern) => !known.some(compileGlob(pattern.trim())));
    if (unknown.length === 0 || known.length === 0) return [];
    const quote = (names: readonly string[]): string[] => names.map((name) => JSON.stringify(name));
    const more = known.length > MAX_TOOLS_NAMED ? ` and ${known.length - MAX_TOOLS_NAMED} more` : '';
    return [
      `No tool matches ${quote(unknown).join(' or ')}. A pattern is for the whole name: * stops at a dot, and ** does not.`,
      `The tools here are ${quote(known.slice(0, MAX_TOOLS_NAMED)).join(', ')}${more}.`,
    ];
  }
}
