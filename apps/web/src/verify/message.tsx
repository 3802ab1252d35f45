import type { VNode } from 'preact';
import { sentence, shortDigest } from '../parts/format.js';
import { Text } from '../parts/text.js';

/** A message of the verifier's. With `short`, its roots and hashes show only their start. */
export function Message({ text, short }: { text: string; short?: boolean }): VNode {
  return (
    <p>
      {sentence(text)
        .split(/\b([0-9a-f]{64})\b/)
        .map((part, i) =>
          i % 2 === 0 ? <Text>{part}</Text> : <code>{short ? shortDigest(part) : part}</code>,
        )}
    </p>
  );
}
