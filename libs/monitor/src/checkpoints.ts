import { exchange, ExchangeError } from '#client';
import {
  NO_QUORUM,
  TlogError,
  verifyCheckpointSignatures,
  witnessedCheckpointPath,
  type SignedCheckpoint,
  type TrustFile,
} from '#tlog';

const WITNESS_SILENCE_MS = 4000;

/** Checks the log's signature alone. That is what makes a checkpoint evidence, whatever a witness adds to it. */
export function signedByLog(note: string, { logs }: TrustFile): SignedCheckpoint {
  return verifyCheckpointSignatures(note, { logs, witnesses: [], groups: [], quorum: NO_QUORUM });
}

export type WitnessView = { readonly witness: string } & (
  { readonly checkpoint: SignedCheckpoint } | { readonly trouble: string }
);

/** The last checkpoint that each witness with a URL cosigned for this log, or why it is not to be had. */
export function askWitnesses(trust: TrustFile, origin: string, signal?: AbortSignal): Promise<WitnessView[]> {
  const ask = async (witness: string, prefix: string): Promise<WitnessView> => {
    const url = `${prefix.replace(/\/+$/, '')}/${witnessedCheckpointPath(origin)}`;
    if (!URL.canParse(url)) return { witness, trouble: 'its URL in the trust file is not valid' };
    try {
      const { status, text } = await exchange(new URL(url), { signal }, WITNESS_SILENCE_MS);
      if (status === 404) return { witness, trouble: 'it shows no checkpoint of this log' };
      if (status !== 200) return { witness, trouble: `it answered HTTP ${status}` };
      const checkpoint = signedByLog(text, trust);
      return checkpoint.origin === origin
        ? { witness, checkpoint }
        : { witness, trouble: 'it shows the checkpoint of another log' };
    } catch (error) {
      if (error instanceof ExchangeError || error instanceof TlogError)
        return { witness, trouble: error.message };
      throw error;
    }
  };
  return Promise.all(trust.witnesses.flatMap(({ name, url }) => (url === undefined ? [] : ask(name, url))));
}
