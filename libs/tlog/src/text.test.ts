import { describe, expect, it } from 'vitest';
import { quote } from './text.js';

describe('quoted text', () => {
  it('holds nothing that a terminal acts on', () => {
    expect(quote('a\x1B[2J\n\x9B\u202E"é')).toBe(String.raw`"a\u001b[2J\n\u{9b}\u{202e}\"é"`);
  });

  it('is cut short', () => {
    expect(quote('a'.repeat(1000))).toBe(`"${'a'.repeat(80)}…"`);
  });
});
