import { holdsToken, normaliseDigest, RECORDER_NAME, RUN_NAME, RUN_NAME_RULE, type Claim } from '#anchor';
import { KeyType, parseSignerKey, quote, TlogError, type SignerKey } from '#tlog';
import { ClientError } from './errors.js';

/** A seal or, with `events`, a mark. The credential says who the recorder is. */
export interface Submission {
  /** 64 hex digits, as is `manifest`. */
  readonly root: string;
  /** Public for ever. */
  readonly run?: string;
  /** Needs `run`. */
  readonly events?: number;
  /** Seals only: the SHA-256 of witness_manifest.json. */
  readonly manifest?: string;
}

/** The submission in the spelling that its entry will have. Throws if the log would refuse it. */
export function checkSubmission({
  root,
  run,
  events,
  manifest,
  ...others
}: Submission): Omit<Claim, 'recorder'> {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw invalid(`a submission has no member ${quote(unknown)}`);
  if (run !== undefined) checkRunName(run);
  if (events !== undefined) {
    if (!Number.isSafeInteger(events) || events < 0)
      throw invalid('events must be a whole number, 0 or more');
    if (run === undefined) throw invalid('a mark needs a run name');
    if (manifest !== undefined) throw invalid('a mark cannot have a manifest');
  }
  return {
    root: checkDigest(root, 'root'),
    run,
    events,
    manifest: manifest === undefined ? undefined : checkDigest(manifest, 'manifest'),
  };
}

export function checkRunName(run: string): void {
  if (typeof run !== 'string') throw invalid('a run name must be text');
  if (holdsToken(run)) throw invalid('the run name holds a token, and names are public for ever');
  if (!RUN_NAME.test(run)) throw invalid(`${quote(run)} cannot name a run: use ${RUN_NAME_RULE}`);
}

export function checkDigest(text: string, name: string): string {
  const digest = typeof text === 'string' ? normaliseDigest(text) : undefined;
  if (digest === undefined) throw invalid(`the ${name} must be 64 hex digits`);
  return digest;
}

/** A recorder's private key, whose key name is the recorder's. */
export function parseRecorderKey(text: string): SignerKey {
  try {
    const key = parseSignerKey(text);
    if (key.type === KeyType.ed25519 && RECORDER_NAME.test(key.name)) return key;
    throw new ClientError(
      'invalid_credential',
      `this is the key of ${quote(key.name)}, not of a recorder; "holdfast keygen" makes one`,
    );
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    throw new ClientError('invalid_credential', `the recorder key is malformed: ${error.message}`);
  }
}

function invalid(cause: string): ClientError {
  return new ClientError('invalid_request', cause);
}
