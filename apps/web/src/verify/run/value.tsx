import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ContentName } from '#verify';
import { formatMoment } from '../../parts/format.js';
import { Failure, useLoad } from '../../parts/loading.js';
import { Text } from '../../parts/text.js';
import type { Verification } from '../verification.js';
import type { Excerpt, ShownItem, ShownValue } from '../worker/protocol.js';

/** Characters that one press adds. Much more would stall a phone, and the file has all. */
const MORE = 100_000;
/** A number, a date or a word such as `null`, which is the run's though we spell it. */
const LITERAL = /^-?\w/;

/** A bundle that its worker has open. */
export interface OpenRun {
  readonly verification: Verification;
  readonly bundle: number;
}

export function Value({ run, item, value }: { run: OpenRun; item: ShownItem; value: ShownValue }): VNode {
  if (value.state === 'withheld') return <span class="tag warn">withheld</span>;
  if (value.state === 'erased') {
    return (
      <span class="erased">
        <span class="tag warn">erased</span> {formatMoment(value.time)}: <Text>{value.reason}</Text>
      </span>
    );
  }
  return value.isCut ? (
    <LongValue run={run} item={item} name={value.name} start={value} />
  ) : (
    <Lines excerpt={value} />
  );
}

interface LongValueProps {
  readonly run: OpenRun;
  readonly item: ShownItem;
  readonly name: ContentName;
  readonly start: Excerpt;
}

function LongValue({ run: { verification, bundle }, item, name, start }: LongValueProps): VNode {
  const [length, setLength] = useState(0);
  const { value: excerpt = start, error } = useLoad(
    async () => (length === 0 ? start : verification.ask('excerpt', bundle, item.index, name, length)),
    [],
    length,
  );
  const save = async (): Promise<void> => {
    const href = URL.createObjectURL(await verification.ask('wholeValue', bundle, item.index, name));
    const download = `${item.name} ${name}.txt`.replaceAll(' ', '-');
    Object.assign(document.createElement('a'), { href, download }).click();
    // The browser has yet to read it.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return (
    <>
      <Lines excerpt={excerpt} />
      {error && <Failure error={error} />}
      <div class="actions">
        <button onClick={() => setLength(excerpt.isCut ? length + MORE : 0)}>
          {excerpt.isCut ? 'Show more' : 'Show less'}
        </button>
        <button onClick={() => void save()}>Save all of it</button>
      </div>
    </>
  );
}

/** Our words and punctuation are grey, so that the run's text cannot pass for them. */
export function Lines({ excerpt: { lines, isCut } }: { excerpt: Excerpt }): VNode {
  const top = lines[0]?.spans.length === 0 ? 1 : 0;
  return (
    <div class="lines">
      {lines.slice(top).map(({ depth, spans, block }) => (
        <div class={block && 'block'} style={{ '--depth': depth - top }}>
          {spans.map((span) =>
            typeof span === 'string' ? (
              <span class={LITERAL.test(span) ? undefined : 'ours'}>{span}</span>
            ) : (
              <Text>{span.text}</Text>
            ),
          )}
        </div>
      ))}
      {isCut && <div class="ours">… it goes on</div>}
    </div>
  );
}
