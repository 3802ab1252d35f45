import { fstatSync, writeSync } from 'node:fs';
import { isatty } from 'node:tty';
import { isMainThread } from 'node:worker_threads';
import { destination, pino, stdTimeFunctions, type DestinationStream, type Logger } from 'pino';
import { maskTokens } from '#anchor';
import { reasonOf } from './reason.js';

const STDERR = 2;

/** JSON lines on stderr; stdout is for the operator's eyes. */
export const logger: Logger = pino(
  {
    base: undefined,
    timestamp: stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
    serializers: {
      // pg attaches its whole client, password included, to some errors.
      err: (error: unknown) =>
        error instanceof Error
          ? { type: error.name, message: reasonOf(error), stack: error.stack }
          : reasonOf(error),
    },
    hooks: { streamWrite: maskTokens },
  },
  isFile(STDERR) ? fileDestination(STDERR) : streamDestination(STDERR),
);

function isFile(descriptor: number): boolean {
  // After a stat of a pipe without `bigint`, Node stops following links when it loads modules.
  const stats = fstatSync(descriptor, { bigint: true });
  return !stats.isFIFO() && !stats.isSocket() && !isatty(descriptor);
}

function streamDestination(descriptor: number): DestinationStream {
  const stream = destination(descriptor);
  // pino does this only for the main thread, and the last lines before a failure matter most.
  if (!isMainThread) process.once('exit', () => stream.flushSync());
  return stream;
}

/**
 * On a full disk pino's own throws, and then keeps the process from ending. This one finishes the line that was cut
 * when there is room again, and says how many it dropped meanwhile.
 */
function fileDestination(descriptor: number): DestinationStream {
  let rest = Buffer.alloc(0);
  let lost = 0;
  const writeRest = (): boolean => {
    try {
      while (rest.length > 0) rest = rest.subarray(writeSync(descriptor, rest));
      return true;
    } catch {
      return false;
    }
  };
  return {
    write(line) {
      if (writeRest() && lost > 0) {
        const count = lost;
        lost = 0;
        logger.warn({ lost: count }, 'lines of this log could not be written, and are lost');
      }
      if (rest.length > 0) {
        lost++;
        return;
      }
      rest = Buffer.from(line);
      writeRest();
    },
  };
}

/** Node would print its warnings, and those of libraries, as plain text among the JSON lines. */
export function logProcessWarnings(): void {
  process.removeAllListeners('warning');
  process.on('warning', ({ name, message }) => logger.warn({ type: name }, message));
}
