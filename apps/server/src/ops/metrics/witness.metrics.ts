import { Inject, Injectable, Optional } from '@nestjs/common';
import { LogHead } from '../../log/head.js';
import { CosigningJob } from '../../witnessing/cosigning.job.js';
import type { WitnessState } from '../../witnessing/witness.js';
import { WitnessedCheckpoints } from '../../witnessing/witnessed-checkpoints.js';
import { Metrics, type Series } from './metrics.js';

/** Nothing, unless this instance writes and has witnesses. */
@Injectable()
export class WitnessMetrics {
  constructor(
    metrics: Metrics,
    head: LogHead,
    witnessed: WitnessedCheckpoints,
    @Optional() @Inject(CosigningJob) job?: CosigningJob,
  ) {
    if (job === undefined) return;
    // From the database, since another instance may have run every round.
    const lag = async (): Promise<{ entries: number; seconds: number }> => {
      const { tree } = await head.refresh();
      const { size = 0, ageMs = performance.now() } = (await witnessed.newest(tree)) ?? {};
      return { entries: tree.size - size, seconds: ageMs / 1000 };
    };
    metrics.collect(lag, {
      witness_lag_entries: {
        help: 'Entries beyond the newest checkpoint that met the quorum.',
        read: ({ entries }) => entries,
      },
      witness_lag_seconds: {
        help: 'Time since the quorum last cosigned, or else since this instance started.',
        read: ({ seconds }) => seconds,
      },
    });

    metrics.collect(() => job.witnessStates, {
      witness_cosigned_size: ofEach(
        'The size of the last checkpoint that the witness cosigned for this instance.',
        ({ size }) => size,
      ),
      witness_last_cosigned_timestamp_seconds: ofEach(
        'When the witness last cosigned for this instance; 0 if it has not.',
        ({ cosignedAt = 0 }) => cosignedAt / 1000,
      ),
      witness_ahead: ofEach('1 while the witness contradicts the database.', ({ dispute }) =>
        Number(dispute !== undefined),
      ),
      witness_failures_total: ofEach('Offers that the witness did not cosign.', ({ failures }) => failures),
    });
  }
}

function ofEach(help: string, value: (state: WitnessState) => number | undefined): Series<WitnessState[]> {
  return {
    help,
    labels: ['witness'],
    read: (states) => states.map((state) => [{ witness: state.name }, value(state)]),
  };
}
