import { equalBytes } from './bytes.js';
import { TlogError } from './errors.js';
import { formatVerifierKey, KeyType, parseVerifierKey, type VerifierKey } from './keys.js';
import { quote } from './text.js';

export const MAX_TRUST_FILE_LENGTH = 1024 * 1024;
/** Of logs, of witnesses and of groups, each. */
const MAX_TRUST_FILE_ITEMS = 256;

export interface TrustedLog {
  /** Its name is the log's origin. */
  readonly key: VerifierKey;
  readonly url?: string;
}

export interface TrustedWitness {
  /** What the trust file calls it, which need not be its key's name. */
  readonly name: string;
  readonly key: VerifierKey;
  readonly url?: string;
}

export interface WitnessGroup {
  readonly name: string;
  readonly threshold: number;
  readonly members: readonly string[];
}

/** A C2SP tlog-policy: the logs, witnesses and quorum that a verifier accepts. */
export interface TrustFile {
  /** What to call it among several, such as its path. It is no part of the file's text. */
  readonly name?: string;
  readonly logs: readonly TrustedLog[];
  readonly witnesses: readonly TrustedWitness[];
  /** Each group names only witnesses and earlier groups. */
  readonly groups: readonly WitnessGroup[];
  /** The name of a witness or group, or `none`. */
  readonly quorum: string;
}

export const NO_QUORUM = 'none';

export function formatTrustFile({ logs, witnesses, groups, quorum }: TrustFile): string {
  const lines = [
    ...logs.map(({ key, url }) => ['log', formatVerifierKey(key), url]),
    ...witnesses.map(({ name, key, url }) => ['witness', name, formatVerifierKey(key), url]),
    ...groups.map(({ name, threshold, members }) => ['group', name, threshold, ...members]),
    ['quorum', quorum],
  ];
  return lines.map((items) => `${items.filter((item) => item !== undefined).join(' ')}\n`).join('');
}

/** Also takes a byte order mark, CRLF and a missing last line end, which the specification does not. */
export function parseTrustFile(text: string): TrustFile {
  if (text.length > MAX_TRUST_FILE_LENGTH)
    throw malformed(`it is longer than ${MAX_TRUST_FILE_LENGTH} characters`);
  const reader = new TrustFileReader();
  for (const [i, line] of text
    .replace(/^\uFEFF/, '')
    .split(/\r{0,2}\n|\r/)
    .entries()) {
    try {
      reader.read(line);
    } catch (error) {
      throw error instanceof TlogError ? malformed(`line ${i + 1}: ${error.message}`) : error;
    }
  }
  const { logs, witnesses, groups, quorum } = reader;
  if (quorum === undefined) throw malformed('it has no quorum line; "quorum none" asks for no witnesses');
  return { logs, witnesses, groups, quorum };
}

class TrustFileReader {
  readonly logs: TrustedLog[] = [];
  readonly witnesses: TrustedWitness[] = [];
  readonly groups: WitnessGroup[] = [];
  quorum: string | undefined;
  private readonly defined = new Set<string>();
  private readonly grouped = new Set<string>();

  read(line: string): void {
    if (/[\x00-\x08\x0a-\x1f\x7f]/.test(line)) refuse('it holds a control character; save the file as UTF-8');
    const [keyword, ...items] = line.split(/[ \t]+/).filter((item) => item !== '');
    if (keyword === undefined || keyword.startsWith('#')) return;
    if (keyword === 'log') this.readLog(items);
    else if (keyword === 'witness') this.readWitness(items);
    else if (keyword === 'group') this.readGroup(items);
    else if (keyword === 'quorum') this.readQuorum(items);
    // The line is not quoted: it may be a secret, from the wrong file.
    else refuse('it does not start with log, witness, group, quorum or #');
    if (Math.max(this.logs.length, this.witnesses.length, this.groups.length) > MAX_TRUST_FILE_ITEMS) {
      refuse(`at most ${MAX_TRUST_FILE_ITEMS} ${keyword} lines are allowed`);
    }
  }

  private readLog([vkey, url, ...rest]: string[]): void {
    if (vkey === undefined || rest.length > 0) refuse('expected "log <vkey> [<url>]"');
    const key = newKey(vkey, this.logs);
    if (key.type === KeyType.ed25519Cosignature) refuse("this is a witness's key (type 0x04), not a log's");
    this.logs.push(url === undefined ? { key } : { key, url });
  }

  private readWitness([name, vkey, url, ...rest]: string[]): void {
    if (name === undefined || vkey === undefined || rest.length > 0)
      refuse('expected "witness <name> <vkey> [<url>]"');
    const key = newKey(vkey, this.witnesses);
    if (key.type === KeyType.ed25519) refuse('a witness needs a cosignature key, not one of type 0x01');
    this.define(name);
    this.witnesses.push(url === undefined ? { name, key } : { name, key, url });
  }

  private readGroup([name, count, ...members]: string[]): void {
    if (name === undefined || count === undefined || members.length === 0) {
      refuse('expected "group <name> all|any|<k> <member>…"');
    }
    const threshold =
      count === 'all' ? members.length : count === 'any' ? 1 : /^\d+$/.test(count) ? Number(count) : 0;
    if (threshold < 1 || threshold > members.length) {
      refuse(`the threshold must be all, any, or a number from 1 to ${members.length}`);
    }
    for (const member of members) {
      this.checkDefined(member);
      // tlog-policy: so that no witness counts twice towards the quorum.
      if (this.grouped.has(member)) refuse(`${quote(member)} is already a member of a group`);
      this.grouped.add(member);
    }
    this.define(name);
    this.groups.push({ name, threshold, members });
  }

  private readQuorum([name, ...rest]: string[]): void {
    if (name === undefined || rest.length > 0) refuse('expected "quorum <name>"');
    if (this.quorum !== undefined) refuse('there is already a quorum line');
    if (name !== NO_QUORUM) this.checkDefined(name);
    this.quorum = name;
  }

  private define(name: string): void {
    if (name === NO_QUORUM || this.defined.has(name)) refuse(`the name ${quote(name)} is already taken`);
    this.defined.add(name);
  }

  private checkDefined(name: string): void {
    if (!this.defined.has(name)) refuse(`${quote(name)} is not a witness or group from an earlier line`);
  }
}

/** tlog-policy: two vkeys are duplicates if they wrap one public key, whatever their names. */
function newKey(vkey: string, earlier: readonly { key: VerifierKey }[]): VerifierKey {
  const key = parseVerifierKey(vkey);
  if (earlier.some((other) => equalBytes(other.key.publicKey, key.publicKey))) {
    refuse('this public key is already listed');
  }
  return key;
}

function refuse(cause: string): never {
  throw new TlogError('malformed_trust_file', cause);
}

function malformed(cause: string): TlogError {
  return new TlogError('malformed_trust_file', `the trust file is malformed: ${cause}`);
}
