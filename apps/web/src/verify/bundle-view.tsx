import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Verdict } from '#verify';
import { Busy, Failure, useLoad } from '../parts/loading.js';
import { Checks } from './checks.js';
import { ItemList } from './run/item-list.js';
import { RunFacts } from './run/run-facts.js';
import type { OpenRun } from './run/value.js';
import type { Job, Search } from './worker/protocol.js';

/** All that is known of one bundle, below its verdict. */
export function BundleView({
  verification,
  bundle,
  verdict,
  job,
  search,
}: OpenRun & { verdict: Verdict; job: Job; search?: Search }): VNode {
  const run = useMemo(() => ({ verification, bundle }), [verification, bundle]);
  const hasRun = verdict.root !== undefined;
  const { value: outline, error } = useLoad(
    async () => (hasRun ? verification.ask('outline', bundle) : undefined),
    [run],
  );
  return (
    <>
      <Checks verdict={verdict} />
      {hasRun && <RunFacts verdict={verdict} job={job} outline={outline} />}
      {error && <Failure error={error} />}
      {hasRun && !error && !outline && <Busy>Reading the run…</Busy>}
      {outline && <ItemList run={run} verdict={verdict} outline={outline} search={search} />}
    </>
  );
}
