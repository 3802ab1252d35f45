import type { VNode } from 'preact';
import type { Check, Verdict } from '#verify';
import { formatCount } from '../parts/format.js';
import { Icon, type IconName } from '../parts/icon.js';
import { Panel } from '../parts/panel.js';
import { Message } from './message.js';

const STATUSES: Record<Check['status'], { tone: string; icon: IconName }> = {
  passed: { tone: 'good', icon: 'tick' },
  failed: { tone: 'bad', icon: 'cross' },
  unknown: { tone: 'warn', icon: 'query' },
  skipped: { tone: '', icon: 'dash' },
};
const MAX_LISTED = 20;

export function Checks({ verdict: { checks, notes } }: { verdict: Verdict }): VNode {
  return (
    <Panel title="Checks">
      <ul class="checks">
        {checks.map(({ name, status, summary, problems }) => (
          <li>
            <span class={`badge ${STATUSES[status].tone}`}>
              <Icon name={STATUSES[status].icon} />
            </span>
            <span>
              <strong>{name}</strong> <small>{status}</small>
            </span>
            <Messages texts={summary === undefined ? problems.map(({ message }) => message) : [summary]} />
          </li>
        ))}
      </ul>
      {notes.length > 0 && (
        <div class="notice">
          <Messages texts={notes} />
        </div>
      )}
    </Panel>
  );
}

function Messages({ texts }: { texts: readonly string[] }): VNode {
  return (
    <div>
      {texts.slice(0, MAX_LISTED).map((text) => (
        <Message text={text} />
      ))}
      {texts.length > MAX_LISTED && <p>And {formatCount(texts.length - MAX_LISTED)} more.</p>}
    </div>
  );
}
