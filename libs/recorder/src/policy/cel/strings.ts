// The methods of strings. The library's count UTF-16 units, while `size` counts code points, as CEL says all must.
import { celList, celMethod, CelScalar, listType, type CelFunc, type CelList } from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';

const { INT, STRING } = CelScalar;

/** In UTF-16 units. */
function offsetOf(text: string, index: bigint): number {
  let [offset, left] = [0, Number(index)];
  for (; left > 0 && offset < text.length; left--) offset += text.codePointAt(offset)! > 0xffff ? 2 : 1;
  if (left !== 0) throw new RangeError('no such index');
  return offset;
}

function charAt(this: string, index: bigint): string {
  const offset = offsetOf(this, index);
  return Array.from(this.slice(offset, offset + 2))[0] ?? '';
}

function indexOf(this: string, part: string, from = 0n): bigint {
  const offset = this.indexOf(part, offsetOf(this, from));
  return BigInt(offset === -1 ? -1 : Array.from(this.slice(0, offset)).length);
}

function substring(this: string, start: bigint, end?: bigint): string {
  if (end !== undefined && end < start) throw new RangeError('it ends before it starts');
  return this.slice(offsetOf(this, start), end === undefined ? undefined : offsetOf(this, end));
}

/** With a limit, the last part is all the rest. */
function split(this: string, separator: string, limit = -1n): CelList {
  const parts = separator === '' ? Array.from(this) : this.split(separator);
  if (limit > 0 && parts.length > limit) parts.push(parts.splice(Number(limit) - 1).join(separator));
  return celList(limit === 0n ? [] : parts);
}

/** The extension's other functions can do far more work than the size of their operands tells. */
export const STRING_METHODS: readonly CelFunc[] = [
  ...strings.filter(({ name }) => ['lowerAscii', 'upperAscii', 'trim'].includes(name)),
  celMethod('charAt', STRING, [INT], STRING, charAt),
  celMethod('indexOf', STRING, [STRING], INT, indexOf),
  celMethod('indexOf', STRING, [STRING, INT], INT, indexOf),
  celMethod('substring', STRING, [INT], STRING, substring),
  celMethod('substring', STRING, [INT, INT], STRING, substring),
  celMethod('split', STRING, [STRING], listType(STRING), split),
  celMethod('split', STRING, [STRING, INT], listType(STRING), split),
];
