import { fromBase64, parseDecimal } from '#tlog';
import { AnchorError } from './errors.js';
import { RECORDER_NAME, RUN_NAME } from './names.js';

const HEADER = 'holdfast/entry/v1';

/** Above the length of any valid entry. */
const MAX_ENTRY_LENGTH = 1024;

/** A recorder's public key, then its signature. */
export const ENTRY_SIGNATURE_SIZE = 96;

/** What a recorder says of a run. With `events` it is a mark, and without, a seal. */
export interface Claim {
  readonly recorder: string;
  readonly run?: string;
  readonly events?: number;
  /** Lowercase hex, as is `manifest`. */
  readonly root: string;
  readonly manifest?: string;
}

export interface SignedClaim extends Claim {
  /** 96 bytes in base64. */
  readonly signature?: string;
}

/** One leaf of the log: a claim, and what the log added to it. */
export interface Entry extends SignedClaim {
  /** Unix milliseconds, by the log's clock. */
  readonly time: number;
  /** The index of the run's latest earlier mark. */
  readonly previous?: number;
}

export function isMark(claim: Claim): claim is Claim & { run: string; events: number } {
  return claim.events !== undefined;
}

/** The lines that an entry and a statement share. */
export function formatClaim({ recorder, run, events, root, manifest }: Claim): string {
  return `recorder ${recorder}\n${line('run', run)}${line('events', events)}root ${root}\n${line('manifest', manifest)}`;
}

export function formatEntry(entry: Entry): string {
  const { time, previous, signature } = entry;
  // join gives one flat string, where + would leave a dozen pieces for the collector to trace.
  return [
    `${HEADER}\ntime ${time}\n`,
    line('previous', previous),
    formatClaim(entry),
    line('signature', signature),
  ].join('');
}

const latin1 = new TextDecoder('latin1');

/** Accepts only the one spelling that `formatEntry` writes. */
export function parseEntry(leaf: string | Uint8Array): Entry {
  if (leaf.length > MAX_ENTRY_LENGTH) throw malformed('it is longer than any entry can be');
  const lines = (typeof leaf === 'string' ? leaf : latin1.decode(leaf)).split('\n');
  if (lines[0] !== HEADER) throw malformed(`its first line is not ${HEADER}`);
  if (lines.pop() !== '') throw malformed('its last line has no line end');

  let next = 1;
  const optional = <Value>(name: string, read: (text: string) => Value | undefined): Value | undefined => {
    if (!lines[next]?.startsWith(`${name} `)) return undefined;
    const value = read(lines[next++]!.slice(name.length + 1));
    if (value === undefined) throw malformed(`its ${name} is not validly spelled`);
    return value;
  };
  const required = <Value>(name: string, read: (text: string) => Value | undefined): Value => {
    const value = optional(name, read);
    if (value === undefined) throw malformed(`line ${next + 1} should be its ${name}`);
    return value;
  };

  const time = required('time', parseDecimal);
  const previous = optional('previous', parseDecimal);
  const recorder = required('recorder', readRecorder);
  const run = optional('run', readRun);
  const events = optional('events', parseDecimal);
  const root = required('root', readDigest);
  const manifest = optional('manifest', readDigest);
  const signature = optional('signature', readSignature);

  if (next < lines.length) throw malformed(`line ${next + 1} is unknown or out of order`);
  if (run === undefined && (events ?? previous) !== undefined)
    throw malformed('events and previous need a run');
  if (events !== undefined && manifest !== undefined) throw malformed('a mark cannot have a manifest');
  return {
    time,
    ...(previous !== undefined && { previous }),
    recorder,
    ...(run !== undefined && { run }),
    ...(events !== undefined && { events }),
    root,
    ...(manifest !== undefined && { manifest }),
    ...(signature !== undefined && { signature }),
  };
}

const matching = (pattern: RegExp) => (text: string) => (pattern.test(text) ? text : undefined);
const readRecorder = matching(RECORDER_NAME);
const readRun = matching(RUN_NAME);
const readDigest = matching(/^[0-9a-f]{64}$/);
const readSignature = (text: string) =>
  fromBase64(text)?.length === ENTRY_SIGNATURE_SIZE ? text : undefined;

function line(name: string, value: string | number | undefined): string {
  return value === undefined ? '' : `${name} ${value}\n`;
}

function malformed(cause: string): AnchorError {
  return new AnchorError('malformed_entry', `the entry is malformed: ${cause}`);
}
