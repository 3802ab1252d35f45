import type { VNode } from 'preact';
import { showName } from '#bundle';
import { CAVEAT_MEANINGS, describeDropped, describeObservedCalls, type Verdict } from '#verify';
import { entryAddress } from '../address.js';
import { formatCount, formatMoment } from '../parts/format.js';
import { Fact, Panel } from '../parts/panel.js';
import { Text } from '../parts/text.js';
import type { Job } from './worker-protocol.js';

export function RunFacts({ verdict, job }: { verdict: Verdict; job: Job }): VNode {
  const { ok, root, mode, covers, policyDigest, calls, approvals, dropped } = verdict;
  const { observed, observedCalls, recovered, abandoned } = verdict;
  const basis = ok ? undefined : 'bundle';
  const basisOutsideRoot = covers === 'root' ? 'bundle' : basis;
  return (
    <Panel title="The run">
      <dl class="facts">
        {verdict.anchored && <SealFacts verdict={verdict} job={job} />}
        <Fact name="Root">
          <code>{root}</code>
        </Fact>
        {mode && (
          <Fact name="Mode" basis={basisOutsideRoot}>
            {mode}
          </Fact>
        )}
        <Fact name="Policy" basis={basis}>
          {typeof policyDigest === 'string' ? <code>{showName(policyDigest)}</code> : 'no policy'}
        </Fact>
        <Fact name="Calls" basis={basis}>
          {tally({ ...calls })}
        </Fact>
        {approvals && (
          <Fact name="Approvals" basis={basis}>
            {tally({ ...approvals })}
          </Fact>
        )}
        {dropped && (
          <Fact name="Dropped" basis={basis}>
            {describeDropped(dropped)}
          </Fact>
        )}
        {observedCalls && (
          <Fact name="Ungated" basis={basis}>
            {describeObservedCalls(observedCalls)}
          </Fact>
        )}
        {observed && (
          <Fact name="Observed" basis={basis}>
            {CAVEAT_MEANINGS.observed}
          </Fact>
        )}
        {recovered && (
          <Fact name="Recovered" basis={basisOutsideRoot}>
            {CAVEAT_MEANINGS.recovered}
          </Fact>
        )}
        {abandoned && (
          <Fact name="Abandoned" basis={basisOutsideRoot}>
            {CAVEAT_MEANINGS.abandoned}
          </Fact>
        )}
      </dl>
    </Panel>
  );
}

function tally(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([kind, count]) => `${formatCount(count)} ${kind}`)
    .join(', ');
}

function SealFacts({ verdict, job: { log, demands, trust } }: { verdict: Verdict; job: Job }): VNode {
  const { origin, index, recorder, recorderKey, run, time, witnessedTime, trustFile } = verdict;
  const signed = recorderKey !== undefined && demands.recorderKey.includes(recorderKey);
  return (
    <>
      <Fact name="Seal">
        {origin === log?.origin ? <a href={entryAddress(index!)}>Entry {index}</a> : `Entry ${index}`} of{' '}
        <Text>{origin!}</Text>
      </Fact>
      <Fact name="Recorder" basis={signed ? undefined : 'log'}>
        {recorder}
        {signed && ', signed with the key that you gave'}
      </Fact>
      <Fact name="Run">{run ?? <span class="muted">unnamed</span>}</Fact>
      <Fact name="Time" basis="log">
        {formatMoment(time!)}
      </Fact>
      {witnessedTime && <Fact name="Witnessed">{formatMoment(witnessedTime)}</Fact>}
      {trust.length > 1 && (
        <Fact name="Trust file">
          <Text>{trustFile!.name!}</Text>
        </Fact>
      )}
    </>
  );
}
