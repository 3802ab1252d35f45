import { createHash } from 'node:crypto';
import { formatWireJson } from '#recorder';
import { isObject } from './messages.js';

/** SHA-256, in hex, of a value as JSON with no white space and each object's members in the order of their names. */
export function fingerprint(value: unknown): string {
  const hash = createHash('sha256');
  // With a stack of its own, since a peer chooses the depth.
  const unseen: (string | { value: unknown })[] = [{ value }];
  const open = (start: string, members: [string, unknown][], end: string): void => {
    hash.update(start);
    unseen.push(end);
    for (let i = members.length - 1; i >= 0; i--)
      unseen.push({ value: members[i]![1] }, (i > 0 ? ',' : '') + members[i]![0]);
  };
  for (let next; (next = unseen.pop()) !== undefined;) {
    if (typeof next === 'string') hash.update(next);
    else if (Array.isArray(next.value))
      open(
        '[',
        next.value.map((item) => ['', item]),
        ']',
      );
    else if (isObject(next.value)) {
      const object = next.value;
      open(
        '{',
        Object.keys(object)
          .sort()
          .map((name) => [`${JSON.stringify(name)}:`, object[name]]),
        '}',
      );
    } else hash.update(formatWireJson(next.value ?? null));
  }
  return hash.digest('hex');
}
