import type { ComponentChildren, VNode } from 'preact';
import type { CallItem, ContentName } from '#verify';
import { formatCount, formatMoment } from '../../parts/format.js';
import { Fact } from '../../parts/panel.js';
import { Text } from '../../parts/text.js';
import type { ShownItem } from '../worker/protocol.js';
import { Value, type OpenRun } from './value.js';

const OUTCOMES: Record<CallItem['outcome'], { tone: string; text: string }> = {
  ok: { tone: '', text: 'ok' },
  error: { tone: 'warn', text: 'error' },
  dropped: { tone: 'warn', text: 'dropped: its tool may have run' },
  blocked: { tone: 'bad', text: 'blocked' },
  phantom: { tone: 'bad', text: 'phantom: its tool did not run' },
};

const NAMES: Record<Exclude<ContentName, 'by'>, string> = {
  arguments: 'Arguments',
  note: 'Their note',
  output: 'Output',
  error: 'Error',
  thought: 'Thought',
  action: 'Action',
  content: 'Content',
};

interface ItemProps {
  readonly run: OpenRun;
  readonly item: ShownItem;
  /** At the end of its heading. */
  readonly children?: ComponentChildren;
}

export function ItemView({ run, item, children }: ItemProps): VNode {
  const { name, refusal, fault, openUntil, approved, context } = item;
  return (
    <>
      <div class="item-head">
        <span class="item-name">{name}</span>
        {item.kind === 'call' ? <CallHead item={item} /> : <StepHead item={item} />}
        {children}
      </div>
      <dl class="facts">
        {item.values.map((value) => (
          <Fact name={value.name === 'by' ? (approved ? 'Approved by' : 'Denied by') : NAMES[value.name]}>
            <Value run={run} item={item} value={value} />
          </Fact>
        ))}
        {refusal?.rule !== undefined && (
          <Fact name="Rule">
            <code>
              <Text>{refusal.rule}</Text>
            </code>
          </Fact>
        )}
        {refusal && (
          <Fact name="Reason">
            <Text>{refusal.reason}</Text>
          </Fact>
        )}
        {fault && <Fact name="Fault">{fault}, injected by the recorder</Fact>}
        {openUntil && (
          <Fact name="Overlap">
            It ended after {'call' in openUntil ? `call ${openUntil.call}` : `step ${openUntil.step}`} had
            begun.
          </Fact>
        )}
      </dl>
      {context && (
        <div class="context">
          <ItemView run={run} item={context}>
            <span class="muted">led to this call</span>
          </ItemView>
        </div>
      )}
    </>
  );
}

function StepHead({ item: { role, subject, final } }: { item: ShownItem }): VNode {
  return (
    <>
      <strong>
        <Text>{role}</Text>
      </strong>
      {subject !== undefined && (
        <span class="muted">
          case <Text>{subject}</Text>
        </span>
      )}
      {final && <span class="tag">final</span>}
    </>
  );
}

function CallHead({ item }: { item: ShownItem }): VNode {
  const { subject, outcome, errorKind, role, observed, approved } = item;
  const { tone, text } = item.isError
    ? { tone: 'warn', text: 'error: its output says so' }
    : OUTCOMES[outcome!];
  return (
    <>
      <code class="tool">
        <Text>{subject!}</Text>
      </code>
      <span class={`tag ${tone}`}>
        {text}
        {outcome === 'error' && errorKind !== 'tool_error' && `: ${errorKind}`}
      </span>
      {approved !== undefined && (
        <span class={approved ? 'tag' : 'tag bad'}>{approved ? 'approved' : 'denied'}</span>
      )}
      {observed && <span class="tag warn">observed, not gated</span>}
      {role !== 'assistant' && !(observed && role === 'observed') && (
        <span class="muted">
          by <Text>{role}</Text>
        </span>
      )}
      <small class="when">{whenOf(item)}</small>
    </>
  );
}

function whenOf({ started, ended, observed }: ShownItem): string {
  if (started === undefined) return ended === undefined ? '' : `ended ${formatMoment(ended)}`;
  const ms = ended === undefined ? undefined : Date.parse(ended) - Date.parse(started);
  const took =
    ms === undefined ? '' : `, ${Math.abs(ms) < 1000 ? `${ms} ms` : `${formatCount(ms / 1000)} s`}`;
  return `${formatMoment(started)}${took}${observed ? ' (the agent’s word)' : ''}`;
}
