// How a verdict is put in a few words, alone or in a list.
import {
  decisiveProblems,
  describeAbsentSeal,
  onlyFilesDiffer,
  type Standing,
  type Unchecked,
  type Verdict,
} from '#verify';
import type { IconName } from '../parts/icon.js';

/** A pass that left something unchecked is never green. */
export type Grade = Standing | 'partly';

export interface Look {
  readonly title: string;
  readonly tone: string;
  readonly icon: IconName;
  /** After a number of bundles. */
  readonly tally: string;
}

/** The worst first. */
export const GRADES: Record<Grade, Look> = {
  against: { title: 'Verification failed', tone: 'bad', icon: 'cross', tally: 'failed' },
  wrong_use: { title: 'Not checked', tone: 'warn', icon: 'query', tally: 'not checked' },
  could_not_tell: { title: 'Could not tell', tone: 'warn', icon: 'query', tally: 'undecided' },
  partly: {
    title: 'Anchored, but not all was checked',
    tone: 'warn',
    icon: 'query',
    tally: 'checked in part',
  },
  holds: { title: 'Intact and anchored', tone: 'good', icon: 'tick', tally: 'intact and anchored' },
};

/** For the first thing that was left unchecked. */
const PARTLY_TITLES: Partial<Record<Unchecked['name'], string>> = {
  observed: 'Anchored, but observed, not gated',
  recovered: 'Anchored, but recovered from a journal',
  abandoned: 'Anchored, but abandoned',
  observed_calls: 'Anchored, but not every call was gated',
  withheld: 'Anchored, but values are withheld',
  erased: 'Anchored, but values were erased',
  not_erased: 'Anchored, but erased values are still here',
};

export function gradeOf({ standing, unchecked }: Verdict): Grade {
  return unchecked.length > 0 ? 'partly' : standing;
}

export function lookOf(verdict: Verdict): Look {
  const look = GRADES[gradeOf(verdict)];
  const [first] = verdict.unchecked;
  const title = verdict.code === 'not_anchored' ? 'Not anchored' : first && PARTLY_TITLES[first.name];
  return { ...look, title: title ?? look.title };
}

/** For a pass, when something else that was given may hold evidence too. */
export function withGaps({ title }: Look): Look {
  return { ...GRADES.partly, title: `${title}, but not all was read` };
}

/** The worst problem, since the checks list them all. Where only files differ, the whole message says more. */
export function causeOf({ checks, message }: Verdict): string {
  if (onlyFilesDiffer(checks)) return message!;
  const worst = decisiveProblems(checks)[0]!;
  // The title says "Not anchored" already.
  return worst.detail?.kind === 'not_anchored' ? describeAbsentSeal(worst.detail) : worst.message;
}

/** What `holdfast verify --json` gives under the same names, so that a script can compare the two. */
export function dataOf({ standing, code, unchecked }: Verdict): Record<string, string | undefined> {
  return {
    'data-standing': standing,
    'data-code': code,
    'data-unchecked': unchecked.map(({ name }) => name).join(' '),
  };
}

export const NOT_PINNED =
  'Any recorder can anchor any bundle. To know which run this is, name its recorder and run.';
export const LOGS_OWN_KEY =
  'The key came from the log itself. To rely on this, choose a trust file of your own.';
