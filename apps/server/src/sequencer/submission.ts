import { isMark, slotOf, type SignedClaim } from '#anchor';
import type { LookupKeys } from '../entries/lookup-keys.js';
import type { Recorder } from '../recorders/recorder.store.js';

/** A valid claim by an authenticated recorder, with all that can be worked out before its turn comes. */
export interface Submission {
  readonly recorder: Recorder;
  readonly claim: SignedClaim;
  readonly slot: string;
  readonly rootKey: number;
  readonly manifestKey: number | undefined;
}

export function toSubmission(recorder: Recorder, claim: SignedClaim, keys: LookupKeys): Submission {
  const { root, manifest } = claim;
  return {
    recorder,
    claim,
    slot: slotOf(claim),
    rootKey: isMark(claim) ? keys.mark(root) : keys.seal(root),
    manifestKey: manifest === undefined ? undefined : keys.manifest(root, manifest),
  };
}
