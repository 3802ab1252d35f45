import type { Writable } from 'node:stream';

/** Well above the 10 MiB at which MCP's TypeScript SDK gives up. */
export const MAX_LINE_BYTES = 64 * 2 ** 20;
export const LINE_TOO_LONG = `it is longer than the limit of ${MAX_LINE_BYTES / 2 ** 20} MiB`;

const LF = 0x0a;

/** Each line with its own line end. A line over the limit gives `null` at once, and the rest of it is skipped. */
export async function* readLines(input: AsyncIterable<Buffer>, limit: number): AsyncGenerator<Buffer | null> {
  let parts: Buffer[] = [];
  let length = 0;
  for await (const chunk of input) {
    for (let start = 0; start < chunk.length;) {
      const end = chunk.indexOf(LF, start) + 1 || chunk.length;
      const skipping = length > limit;
      length += end - start;
      if (length <= limit) parts.push(chunk.subarray(start, end));
      else if (!skipping) {
        parts = [];
        yield null;
      }
      if (chunk[end - 1] === LF) {
        if (parts.length > 0) yield Buffer.concat(parts);
        parts = [];
        length = 0;
      }
      start = end;
    }
  }
  // Ended here, so that nothing which is written after it can join it.
  if (parts.length > 0) yield Buffer.concat([...parts, Buffer.of(LF)]);
}

/** Resolves once the reader has room for it, or has left. Waiting for that is the back-pressure. */
export function writeLine(output: Writable, line: Buffer | string): Promise<void> {
  return new Promise((resolve) => output.write(line, () => resolve()));
}
