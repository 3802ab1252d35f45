import { meetsQuorum, type SignedCheckpoint } from '#tlog';
import type { Basis } from '../parts/panel.js';

/** The label for what was proved under a checkpoint. It is green only with a cosignature, and the quorum. */
export function basisOf(checkpoint: SignedCheckpoint): Basis {
  if (!meetsQuorum(checkpoint)) return 'signed';
  return checkpoint.cosigned.length > 0 ? 'proved' : 'unwitnessed';
}
