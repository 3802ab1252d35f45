import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Verdict } from '#verify';
import { counted, formatCount } from '../parts/format.js';
import { Busy, Failure, useLoad } from '../parts/loading.js';
import { Pager } from '../parts/pager.js';
import { Fact, Panel } from '../parts/panel.js';
import { Text } from '../parts/text.js';
import { EVENTS_PER_PAGE, type EventQuery, type Excerpt, type ShownEvent } from './events.js';
import type { Verification } from './verification.js';

const TONES = { executed: '', failed: 'warn', dropped: 'warn', blocked: 'bad', phantom: 'bad' };

export function EventList({
  verification,
  verdict,
}: {
  verification: Verification;
  verdict: Verdict;
}): VNode {
  const [query, setQuery] = useState<EventQuery>({ start: 0, refused: false });
  const { value: page, error } = useLoad(() => verification.events(query), [verification], query);
  // The pager stays in sight, so a page may be turned from the end of the one before.
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    if (list.current && list.current.getBoundingClientRect().top < 0) list.current.scrollIntoView();
  }, [page?.start]);
  const { blocked = 0, phantom = 0 } = verdict.calls ?? {};
  const turn = (start: number): (() => void) | undefined =>
    page && start >= 0 && start < page.total ? () => setQuery({ ...query, start }) : undefined;
  const filter = (refused: boolean, text: string): VNode => (
    <button aria-pressed={query.refused === refused} onClick={() => setQuery({ start: 0, refused })}>
      {text}
    </button>
  );
  const last = page ? Math.floor((page.total - 1) / EVENTS_PER_PAGE) * EVENTS_PER_PAGE : 0;
  return (
    <Panel title="Steps and calls" basis={verdict.ok ? 'proved' : 'bundle'}>
      {blocked + phantom > 0 && (
        <div class="actions" role="group" aria-label="Show">
          {filter(false, `All ${counted(verdict.events ?? 0, 'event')}`)}
          {filter(true, counted(blocked + phantom, phantom > 0 ? 'blocked or phantom call' : 'blocked call'))}
        </div>
      )}
      {error && <Failure error={error} />}
      {!error && !page && <Busy>Reading the steps…</Busy>}
      {page?.total === 0 && <p class="muted">The run has no steps.</p>}
      {page && (
        <>
          <Pager
            position={`${formatCount(page.start + 1)} to ${formatCount(page.start + page.events.length)} of ${formatCount(page.total)}`}
            onBack={turn(page.start - EVENTS_PER_PAGE)}
            onNext={turn(page.start + EVENTS_PER_PAGE)}
          >
            <label>
              Go to{' '}
              <input
                type="number"
                min={1}
                max={page.total}
                onChange={({ currentTarget: { valueAsNumber: place } }) => {
                  const start = Math.floor((place - 1) / EVENTS_PER_PAGE) * EVENTS_PER_PAGE;
                  turn(Math.min(start, last))?.();
                }}
              />
            </label>
          </Pager>
          <ol class="events" ref={list}>
            {page.events.map((event) => (
              <EventRow event={event} alone={page.refused} />
            ))}
          </ol>
        </>
      )}
    </Panel>
  );
}

/** `alone`: a call whose step is not shown. */
function EventRow({
  event: { kind, step, name, details },
  alone,
}: {
  event: ShownEvent;
  alone: boolean;
}): VNode {
  return (
    <li class={kind === 'step' ? 'step' : `call ${kind}`}>
      {kind === 'step' ? (
        <p>
          <strong>Step {step}</strong>{' '}
          <span class="muted">
            <Cut excerpt={name} />
          </span>
        </p>
      ) : (
        <p>
          <code>
            <Cut excerpt={name} />
          </code>{' '}
          <span class={`tag ${TONES[kind]}`}>{kind}</span>
          {alone && <span class="muted"> in step {step}</span>}
        </p>
      )}
      <dl class="facts">
        {details.map(([label, value]) => (
          <Fact name={label}>
            <Cut excerpt={value} />
          </Fact>
        ))}
      </dl>
    </li>
  );
}

function Cut({ excerpt: { text, leftOut } }: { excerpt: Excerpt }): VNode {
  return (
    <>
      <Text>{text}</Text>
      {leftOut > 0 && <span class="tag">and {counted(leftOut, 'more character')} in the file</span>}
    </>
  );
}
