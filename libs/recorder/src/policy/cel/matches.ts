// `matches`, paid for by the work that it does on this text, which is mostly far less than the worst.
import type { CelValue } from '@bufbuild/cel';
import { RE2JS } from '@bufbuild/re2';
import { LRUCache } from 'lru-cache';
import { fail, spend, usedPatterns, WRONG_TYPE } from './evaluation.js';

const patterns = new LRUCache<string, RE2JS>({ max: 256, memoMethod: (pattern) => RE2JS.compile(pattern) });

/** RE2 never backtracks. It builds an automaton as it reads, so a character is cheap unless it needs a new transition. */
export function matches(text: CelValue, pattern: CelValue): boolean {
  if (typeof text !== 'string' || typeof pattern !== 'string') fail(WRONG_TYPE);
  let compiled: RE2JS;
  try {
    compiled = patterns.memo(pattern);
  } catch {
    fail('a regular expression is not valid');
  }
  if (!usedPatterns.has(compiled)) meter(compiled.re2());
  usedPatterns.add(compiled);
  spend(4 + text.length / 4);
  return compiled.test(text);
}

/** Starts with an empty automaton, since what earlier calls have built must not decide a verdict. */
function meter(engine: ReturnType<RE2JS['re2']>): void {
  const Automaton = engine.dfa.constructor as new (program: unknown) => typeof engine.dfa;
  const dfa = new Automaton(engine.prog);
  const [getState, resolveEmptyWidth, match] = [
    dfa.getState.bind(dfa),
    dfa.resolveEmptyWidth.bind(dfa),
    dfa.match.bind(dfa),
  ];
  dfa.getState = (instructions) => {
    const state = getState(instructions);
    spend(20 + (state?.nfaStates.length ?? 0) * 2);
    return state;
  };
  // For `^`, `$` and `\b`, at each character.
  dfa.resolveEmptyWidth = (instructions, context) => {
    const found = resolveEmptyWidth(instructions, context);
    spend(1 + Math.max(instructions.length, found.resolvedPCs.size) / 4);
    return found;
  };
  dfa.match = (input, from, anchor) => {
    const found = match(input, from, anchor);
    // With too many states it gives up, and each character may then go through each instruction.
    if (found === null) spend((input.endPos() * engine.prog.numInst()) / 8);
    return found;
  };
  // The prefilter would read the text once more for each word of the pattern.
  Object.assign(engine, { dfa, prefilter: null });
}
