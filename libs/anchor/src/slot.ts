import type { Claim } from './entry.js';

/** The slot that a claim fills, once. Names hold no spaces, so different slots have different texts. */
export function slotOf({ recorder, run, events, root, manifest }: Claim): string {
  return run === undefined ? `${recorder}  ${root} ${manifest ?? ''}` : runSlot(recorder, run, events);
}

/** The slot of a run's mark after so many events or, without `events`, of its seal. */
export function runSlot(recorder: string, run: string, events?: number): string {
  return `${recorder} ${run} ${events ?? 'sealed'}`;
}

/** Of two claims to one slot: whether the second is a repeat. Otherwise it is a conflict. */
export function isRepeat(original: Claim, claim: Claim): boolean {
  return original.root === claim.root && original.manifest === claim.manifest;
}
