import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { counted } from '../parts/format.js';
import { Busy, Failure, useLoad } from '../parts/loading.js';
import { Panel } from '../parts/panel.js';
import { Checks } from './checks.js';
import { EventList } from './event-list.js';
import { Headline } from './headline.js';
import type { Job } from './worker-protocol.js';
import { RunFacts } from './run-facts.js';
import { Verification } from './verification.js';

const MAX_REQUESTS_SHOWN = 50;

/** `ownKey`: the trust file is the user's, not the one that the log proposes. */
export function Result({ job, ownKey }: { job: Job; ownKey: boolean }): VNode {
  const [attempt, setAttempt] = useState(0);
  const verification = useMemo(() => new Verification(job), [job, attempt]);
  useEffect(() => () => verification.end(), [verification]);
  const { value: report, error } = useLoad(() => verification.report, [verification]);
  const verdict = report?.verdict;
  // On a phone the verdict lies below the form. A change of demands alone must not move the page.
  const top = useRef<HTMLDivElement>(null);
  const seen = useRef<Job['files']>(null);
  useEffect(() => {
    if (verdict === undefined || seen.current === job.files) return;
    seen.current = job.files;
    top.current?.scrollIntoView({ block: 'nearest' });
  }, [verdict]);
  return (
    <>
      <div aria-live="polite" ref={top}>
        {error && <Failure error={error} />}
        {!error && !verdict && <Busy>Checking the bundle…</Busy>}
        {verdict && (
          <Headline
            verdict={verdict}
            ownKey={ownKey}
            hasReceipt={!!job.receipt}
            onRetry={() => setAttempt(attempt + 1)}
          />
        )}
      </div>
      {verdict && (
        <>
          <Checks verdict={verdict} />
          {verdict.root !== undefined && (
            <>
              <RunFacts verdict={verdict} job={job} />
              <EventList verification={verification} verdict={verdict} />
            </>
          )}
          <Sent requests={report.sent} />
        </>
      )}
    </>
  );
}

function Sent({ requests }: { requests: readonly string[] }): VNode {
  const rest = requests.length - MAX_REQUESTS_SHOWN;
  return (
    <Panel title="What was sent">
      {requests.length === 0 ? (
        <p class="muted">Nothing.</p>
      ) : (
        <pre>
          {requests.slice(0, MAX_REQUESTS_SHOWN).map((path) => `GET ${path}\n`)}
          {rest > 0 && `and ${counted(rest, 'more request')}`}
        </pre>
      )}
    </Panel>
  );
}
