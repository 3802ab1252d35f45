import type { VNode } from 'preact';
import { commonChange, decisiveProblems, type Check, type Verdict } from '#verify';
import { counted, formatCount } from '../parts/format.js';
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
  const decisive = decisiveProblems(checks);
  const explained = new Set(decisive.length > 1 && commonChange(decisive) ? decisive : []);
  const textsOf = (problems: Check['problems']): string[] => {
    const others = problems.filter((problem) => !explained.has(problem));
    const same = problems.length - others.length;
    const summed = same === 0 ? [] : [`${counted(same, 'file')} changed in the way that is described above`];
    return [...summed, ...others.map(({ message }) => message)];
  };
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
            <Messages texts={summary === undefined ? textsOf(problems) : [summary]} />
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
