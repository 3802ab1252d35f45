import type { VNode } from 'preact';
import {
  decisiveProblems,
  describeAbsentSeal,
  onlyFilesDiffer,
  type Problem,
  type Standing,
  type Unchecked,
  type Verdict,
} from '#verify';
import { sentence } from '../parts/format.js';
import { Icon, type IconName } from '../parts/icon.js';
import { Text } from '../parts/text.js';
import { Message } from './message.js';

const STANDINGS: Record<Standing, { title: string; tone: string; icon: IconName }> = {
  holds: { title: 'Intact and anchored', tone: 'good', icon: 'tick' },
  against: { title: 'Verification failed', tone: 'bad', icon: 'cross' },
  wrong_use: { title: 'Not checked', tone: 'warn', icon: 'query' },
  could_not_tell: { title: 'Could not tell', tone: 'warn', icon: 'query' },
};

const PARTLY: (typeof STANDINGS)[Standing] = {
  title: 'Anchored, but not all was checked',
  tone: 'warn',
  icon: 'query',
};

/** For the first thing that was left unchecked. */
const PARTLY_TITLES: Partial<Record<Unchecked['name'], string>> = {
  observed: 'Anchored, but observed, not gated',
  recovered: 'Anchored, but recovered from a journal',
  abandoned: 'Anchored, but abandoned',
  observed_calls: 'Anchored, but not every call was gated',
};

const UNCHECKED: Partial<Record<Unchecked['name'], string>> = {
  files: 'Only the root is covered: provenance and the other files may have been changed.',
  marks: 'The run has marks, and they were not checked.',
};

/** The log may answer otherwise later. */
const MAY_CHANGE: readonly Problem['code'][] = [
  'log_unreachable',
  'marks_unavailable',
  'not_anchored',
  'quorum_not_met',
];

interface HeadlineProps {
  readonly verdict: Verdict;
  readonly ownKey: boolean;
  readonly hasReceipt: boolean;
  readonly onRetry: () => void;
}

export function Headline({ verdict, ownKey, hasReceipt, onRetry }: HeadlineProps): VNode {
  const { ok, standing, code, unchecked } = verdict;
  const [first] = unchecked;
  const { title, tone, icon } = first
    ? { ...PARTLY, title: PARTLY_TITLES[first.name] ?? PARTLY.title }
    : STANDINGS[standing];
  // Unlike the log, a receipt never gains cosignatures.
  const outdated = code === 'quorum_not_met' && hasReceipt;
  return (
    <section class={`headline ${tone}`} aria-label="Verdict">
      <span class={`badge ${tone}`}>
        <Icon name={icon} />
      </span>
      <div>
        <h2>{code === 'not_anchored' ? 'Not anchored' : title}</h2>
        {ok ? <p>{claim(verdict)}</p> : <Message short text={cause(verdict)} />}
        {ok && (
          <ul>
            {reservations(verdict, ownKey).map((text) => (
              <li>
                <Text>{text}</Text>
              </li>
            ))}
          </ul>
        )}
        {outdated && (
          <p>
            It may have been saved before the witnesses cosigned. On the log’s page, check the bundle without
            it, and download a new receipt from the seal’s entry.
          </p>
        )}
        {!outdated && code && MAY_CHANGE.includes(code) && <button onClick={onRetry}>Check again</button>}
      </div>
    </section>
  );
}

function claim({ pinned, covers, recorder, run, index }: Verdict): string {
  const sealed = `as it was sealed in entry ${index}.`;
  if (pinned) return `This is run ${run} of ${recorder}, ${sealed}`;
  return `${covers === 'bundle' ? 'The bundle' : 'The run'} is ${sealed}`;
}

/** The worst problem, since the checks list them all. Where only files differ, the whole message says more. */
function cause({ checks, message }: Verdict): string {
  if (onlyFilesDiffer(checks)) return message!;
  const worst = decisiveProblems(checks)[0]!;
  // The title says "Not anchored" already.
  return worst.detail?.kind === 'not_anchored' ? describeAbsentSeal(worst.detail) : worst.message;
}

/** What a pass does not show. */
function reservations({ pinned, unchecked }: Verdict, ownKey: boolean): string[] {
  return [
    ...unchecked.map(({ name, message }) => UNCHECKED[name] ?? sentence(message)),
    !pinned && 'Any recorder can anchor any bundle. To know which run this is, name its recorder and run.',
    !ownKey && 'The key came from the log itself. To rely on this, choose a trust file of your own.',
  ].filter((text) => text !== false);
}
