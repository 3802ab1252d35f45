import { pino } from 'pino';
import { expect, it } from 'vitest';
import { logger } from '#service';
import { describeFailure } from './failure.js';

it.each([
  [{ name: 'ErrnoError', errno: 51 }, 'ErrnoError 51'],
  [new AggregateError([new Error('refused at ::1'), new Error('refused at 127.0.0.1')]), 'refused at ::1; '],
])('what has no message is put into words, on the terminal and in the log (%#)', (thrown, words) => {
  expect(describeFailure(thrown).message).toContain(`unexpected failure: ${words}`);
  expect(JSON.stringify(logger[pino.symbols.serializersSym].err(thrown))).toContain(words);
});
