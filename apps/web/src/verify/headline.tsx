import type { ComponentChildren, VNode } from 'preact';
import type { Unchecked, Verdict } from '#verify';
import { sentence } from '../parts/format.js';
import { Icon } from '../parts/icon.js';
import { Text } from '../parts/text.js';
import { Message } from './message.js';
import { NextStep, type Controls } from './next-step.js';
import {
  causeOf,
  dataOf,
  gradeOf,
  LOGS_OWN_KEY,
  lookOf,
  NOT_PINNED,
  withGaps,
  type Look,
} from './standing.js';

const UNCHECKED: Partial<Record<Unchecked['name'], string>> = {
  files: 'Only the root is covered: provenance and the other files may have been changed.',
  marks: 'The run has marks, and they were not checked. A zip from “holdfast export” has their proofs.',
};

interface HeadlineProps {
  readonly name: string;
  readonly verdict: Verdict;
  /** Something that came with it was passed over. */
  readonly hasGaps: boolean;
  readonly controls: Controls;
}

export function Headline({ name, verdict, hasGaps, controls }: HeadlineProps): VNode {
  const { ok, pinned, unchecked } = verdict;
  const reservations = [
    ...unchecked.map(({ name, message }) => UNCHECKED[name] ?? sentence(message)),
    !pinned && NOT_PINNED,
    !controls.ownKey && LOGS_OWN_KEY,
  ];
  const look = lookOf(verdict);
  return (
    <Banner
      label="Verdict"
      look={hasGaps && gradeOf(verdict) === 'holds' ? withGaps(look) : look}
      data={dataOf(verdict)}
    >
      {ok ? <p>{claim(verdict)}</p> : <Message short text={causeOf(verdict)} />}
      {ok ? <Reservations texts={reservations} /> : <NextStep verdict={verdict} controls={controls} />}
      <p class="subject">
        <Icon name="folder" />
        <Text>{name}</Text>
      </p>
    </Banner>
  );
}

interface BannerProps {
  readonly label: string;
  readonly look: Look;
  readonly data?: object;
  readonly children: ComponentChildren;
}

export function Banner({ label, look: { title, tone, icon }, data, children }: BannerProps): VNode {
  return (
    <section class={`headline ${tone}`} aria-label={label} {...data}>
      <span class={`badge ${tone}`}>
        <Icon name={icon} />
      </span>
      <div>
        <h2>{title}</h2>
        {children}
      </div>
    </section>
  );
}

/** What a pass does not show. */
export function Reservations({ texts }: { texts: readonly (string | false)[] }): VNode {
  return (
    <ul>
      {texts.map(
        (text) =>
          text !== false && (
            <li>
              <Text>{text}</Text>
            </li>
          ),
      )}
    </ul>
  );
}

function claim({ pinned, covers, recorder, run, index }: Verdict): string {
  const sealed = `as it was sealed in entry ${index}.`;
  if (pinned) return `This is run ${run} of ${recorder}, ${sealed}`;
  return `${covers === 'bundle' ? 'The bundle' : 'The run'} is ${sealed}`;
}
