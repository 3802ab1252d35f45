import {
  formatNote,
  formatSignatureLine,
  isPossibleTree,
  NO_QUORUM,
  parseAddCheckpoint,
  parseCheckpoint,
  parseNote,
  quote,
  signaturesBy,
  TlogError,
  verifyCheckpointSignatures,
  type Checkpoint,
  type Note,
  type TrustedLog,
} from '#tlog';
import { Refusal } from './refusal.js';

/** An add-checkpoint request whose checkpoint a known log has signed. */
export interface Offer {
  readonly oldSize: number;
  readonly consistency: readonly Uint8Array[];
  readonly checkpoint: Checkpoint;
  /** With one verified line for each of the log's keys that signed, and no other. */
  readonly note: Note;
}

export function readOffer(body: string, knownLogs: readonly TrustedLog[]): Offer {
  const { oldSize, consistency, note, checkpoint } = parse(body);
  const logs = knownLogs.filter(({ key }) => key.name === checkpoint.origin);
  if (logs.length === 0) {
    throw new Refusal(
      'unknown_log',
      `this witness does not know the log ${quote(checkpoint.origin)}; ask its operator to add it`,
    );
  }
  const linesByKey = logs.map(({ key }) => signaturesBy(note, key));
  // A line that is sent a hundred times is verified once.
  const distinct = new Map(linesByKey.flat().map((line) => [formatSignatureLine(line), line]));
  if (distinct.size === 0) {
    throw new Refusal(
      'untrusted_signature',
      `no key that this witness trusts for ${quote(checkpoint.origin)} signed the checkpoint`,
    );
  }
  try {
    const signed = formatNote({ text: note.text, signatures: [...distinct.values()] });
    verifyCheckpointSignatures(signed, { logs, witnesses: [], groups: [], quorum: NO_QUORUM });
  } catch (error) {
    if (!(error instanceof TlogError)) throw error;
    if (error.code === 'bad_signature') throw new Refusal('untrusted_signature', error.message);
    // A well-signed empty tree with a wrong hash is refused later, in the order that tlog-witness gives.
    if (isPossibleTree(checkpoint)) throw error;
  }
  const signatures = linesByKey.flatMap((lines) => lines.slice(0, 1));
  return { oldSize, consistency, checkpoint, note: { text: note.text, signatures } };
}

function parse(body: string): Offer {
  try {
    const request = parseAddCheckpoint(body);
    const note = parseNote(request.checkpoint);
    return { ...request, note, checkpoint: parseCheckpoint(note.text) };
  } catch (error) {
    throw error instanceof TlogError ? new Refusal('malformed_request', error.message) : error;
  }
}
