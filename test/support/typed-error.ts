import { expect } from 'vitest';

/** For `toThrow`: an error with this code, whose message holds `words`. */
export const typedError = (code, words = '') =>
  expect.objectContaining({ code, message: expect.stringContaining(words) });
