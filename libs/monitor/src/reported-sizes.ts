// Many witnesses show no checkpoint, but each tells its size when it refuses one. That is its word and no proof, and
// the request counts against the log's rate there. So it is asked seldom, and only once it has stopped cosigning.
import { exchange, ExchangeError } from '#client';
import {
  formatAddCheckpoint,
  formatVerifierKey,
  parseDecimal,
  quorumTime,
  type Cosigned,
  type SignedCheckpoint,
  type Trust,
  type TrustFile,
} from '#tlog';
import { filesListing, withCosignatures, WITNESS_SILENCE_MS, type Witness } from './checkpoints.js';
import type { State } from './state.js';

const ASKING_INTERVAL_MS = 3_600_000;

/** A size that a witness gave, and since when it has been ahead of the log. */
export interface ReportedSize {
  readonly witness: Witness;
  readonly size: number;
  readonly at: number;
}

interface Context {
  /** What the log serves now. */
  readonly shown: SignedCheckpoint;
  readonly trust: Trust;
  readonly now: number;
  readonly allowanceMs: number;
  readonly signal?: AbortSignal;
}

/** Those of the witnesses that say they have cosigned more than the log serves. */
export async function askForSizes(
  { toldSizes }: State,
  witnesses: readonly Witness[],
  { shown, trust, now, allowanceMs, signal }: Context,
): Promise<ReportedSize[]> {
  const ask = async (witness: Witness): Promise<ReportedSize[]> => {
    const { vkey, url } = witness;
    const cosignedAt = cosignatureTime(vkey, shown, trust);
    let reported = toldSizes[vkey];
    // The log can leave a cosignature out, so only a fresh one takes back what the witness said.
    const hasStopped =
      cosignedAt === undefined ? (reported?.size ?? 0) > shown.size : now - cosignedAt * 1000 >= allowanceMs;
    if (reported !== undefined && cosignedAt !== undefined && !hasStopped) reported.size = 0;
    if (hasStopped && Math.abs(now - (reported?.askedAt ?? -Infinity)) >= ASKING_INTERVAL_MS) {
      const size = (await sizeAt(url, shown, signal)) ?? reported?.size ?? 0;
      const earlier = reported !== undefined && reported.size > shown.size ? reported : { size, at: now };
      reported = toldSizes[vkey] = { size: Math.min(size, earlier.size), at: earlier.at, askedAt: now };
    }
    return reported !== undefined && reported.size > shown.size
      ? [{ witness, size: reported.size, at: reported.at }]
      : [];
  };
  return (await Promise.all(witnesses.map(ask))).flat();
}

/** Whether these witnesses are a quorum of one of the files. Fewer could blame an honest log. */
export function areQuorum(reported: readonly ReportedSize[], origin: string, trust: Trust): boolean {
  return filesListing(origin, trust).some((file) => {
    const members = reported.flatMap(({ witness }): Cosigned[] => {
      const name = nameIn(file, witness.vkey);
      return name === undefined ? [] : [{ witness: name, time: 0 }];
    });
    return quorumTime(file, members) !== undefined;
  });
}

/** A witness that has ever cosigned for this log is past size 0, so it refuses the request and changes nothing. */
async function sizeAt(
  prefix: string | undefined,
  { note }: SignedCheckpoint,
  signal?: AbortSignal,
): Promise<number | undefined> {
  const url = `${prefix?.replace(/\/+$/, '')}/add-checkpoint`;
  if (prefix === undefined || !URL.canParse(url)) return undefined;
  const body = formatAddCheckpoint({ oldSize: 0, consistency: [], checkpoint: note });
  try {
    const { status, text } = await exchange(
      new URL(url),
      { method: 'POST', body, signal },
      WITNESS_SILENCE_MS,
    );
    return status === 409 ? parseDecimal(text.trim()) : undefined;
  } catch (error) {
    if (error instanceof ExchangeError) return undefined;
    throw error;
  }
}

export function cosignatureTime(
  vkey: string,
  { note, origin }: SignedCheckpoint,
  trust: Trust,
): number | undefined {
  return filesListing(origin, trust)
    .flatMap(
      (file) =>
        withCosignatures(note, file)?.cosigned.find(({ witness }) => witness === nameIn(file, vkey)) ?? [],
    )
    .at(0)?.time;
}

function nameIn({ witnesses }: TrustFile, vkey: string): string | undefined {
  return witnesses.find(({ key }) => formatVerifierKey(key) === vkey)?.name;
}
