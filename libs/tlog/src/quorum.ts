import { NO_QUORUM, type TrustFile } from './trust-file.js';

/** A verified cosignature, by the trust file's name for its witness. `time` is in Unix seconds. */
export interface Cosigned {
  readonly witness: string;
  readonly time: number;
}

export function demandsWitnesses(trust: TrustFile): boolean {
  return trust.quorum !== NO_QUORUM;
}

/**
 * The earliest T at which the cosignatures dated up to T meet the quorum, so that no clock outside
 * a quorum can move it earlier. Undefined if they never do, or if no witness is demanded.
 */
export function quorumTime(trust: TrustFile, cosigned: readonly Cosigned[]): number | undefined {
  const metAt = new Map<string, number>();
  for (const { witness, time } of cosigned) metAt.set(witness, Math.min(time, metAt.get(witness) ?? time));
  for (const { name, threshold, members } of trust.groups) {
    const times = members.flatMap((member) => metAt.get(member) ?? []).sort((a, b) => a - b);
    if (times.length >= threshold) metAt.set(name, times[threshold - 1]!);
  }
  return metAt.get(trust.quorum);
}
