import type { VNode } from 'preact';
import { showName } from '#bundle';
import { CAVEAT_MEANINGS, describeDropped, describeObservedCalls, type Verdict } from '#verify';
import { entryAddress } from '../../address.js';
import { counted, formatCount, formatMoment } from '../../parts/format.js';
import { Fact, Panel } from '../../parts/panel.js';
import { Text } from '../../parts/text.js';
import type { Job, RunOutline } from '../worker/protocol.js';
import { Lines } from './value.js';

interface RunFactsProps {
  readonly verdict: Verdict;
  readonly job: Job;
  readonly outline?: RunOutline;
}

export function RunFacts({ verdict, job, outline }: RunFactsProps): VNode {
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
        {outline?.agent && (
          <Fact name="Agent" basis={basisOutsideRoot}>
            <Text>{outline.agent}</Text>
          </Fact>
        )}
        {outline && outline.labels.length > 0 && (
          <Fact name="Labels" basis={basisOutsideRoot}>
            {outline.labels.map(([name, value]) => (
              <span class="label">
                <Text>{name}</Text> = <Text>{value}</Text>
              </span>
            ))}
          </Fact>
        )}
        {outline?.server && (
          <Fact name="MCP server" basis={basisOutsideRoot}>
            <Lines excerpt={outline.server} />
          </Fact>
        )}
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
        {verdict.values && (
          <Fact name="Values" basis={basis}>
            {tally({ ...verdict.values })}
          </Fact>
        )}
        {verdict.erasures?.map(
          (erasure) =>
            erasure.counts && (
              <Fact name="Erasure">
                {counted(erasure.values, 'value')} at {formatMoment(erasure.time)}, in entry {erasure.index},
                for the reason “<Text>{erasure.reason}</Text>”
                {erasure.remaining && <strong>; this copy still has {erasure.remaining}</strong>}
              </Fact>
            ),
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
