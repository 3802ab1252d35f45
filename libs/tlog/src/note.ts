import { concatBytes, fromBase64, fromHex, toBase64, toHex, utf8 } from './bytes.js';
import { TlogError } from './errors.js';
import { isKeyName, type SignerKey, type VerifierKey } from './keys.js';

/** Room for a hundred post-quantum signatures. */
export const MAX_NOTE_LENGTH = 1024 * 1024;
export const MAX_NOTE_SIGNATURES = 100;

export interface NoteSignature {
  readonly name: string;
  readonly id: string;
  readonly signature: Uint8Array;
}

/** A C2SP signed note, split up but not verified. */
export interface Note {
  readonly text: string;
  readonly signatures: readonly NoteSignature[];
}

export function formatSignatureLine({ name, id, signature }: NoteSignature): string {
  return `— ${name} ${toBase64(concatBytes(fromHex(id), signature))}\n`;
}

export function formatNote({ text, signatures }: Note): string {
  return `${text}\n${signatures.map(formatSignatureLine).join('')}`;
}

export function signNote(text: string, key: SignerKey): string {
  return formatNote({ text, signatures: [{ name: key.name, id: key.id, signature: key.sign(utf8(text)) }] });
}

export function parseNote(note: string): Note {
  if (note.length > MAX_NOTE_LENGTH) throw malformed(`it is longer than ${MAX_NOTE_LENGTH} characters`);
  if (/[\x00-\x09\x0b-\x1f\p{Cs}]/u.test(note)) throw malformed('it holds a control character');
  // The text may hold empty lines; the last one divides it from the signatures.
  const divide = note.lastIndexOf('\n\n');
  if (divide < 0 || divide + 2 === note.length) throw malformed('it has no signatures after an empty line');
  if (!note.endsWith('\n')) throw malformed('its last line has no line end');

  const lines = note.slice(divide + 2, -1).split('\n');
  if (lines.length > MAX_NOTE_SIGNATURES)
    throw malformed(`it has more than ${MAX_NOTE_SIGNATURES} signatures`);
  return { text: note.slice(0, divide + 1), signatures: lines.map(parseSignatureLine) };
}

/** signed-note: a line is a key's only if both name and ID match. */
export function signaturesBy(note: Note, key: VerifierKey): NoteSignature[] {
  return note.signatures.filter(({ name, id }) => name === key.name && id === key.id);
}

function parseSignatureLine(line: string, position: number): NoteSignature {
  const [, name = '', encoded = ''] = /^— ([^ ]+) ([^ ]+)$/.exec(line) ?? [];
  const bytes = fromBase64(encoded);
  if (!isKeyName(name) || bytes === undefined || bytes.length < 5) {
    const hint = line.startsWith('—') ? '' : ' (was the text saved in an encoding other than UTF-8?)';
    throw malformed(`signature line ${position + 1} is not "— <name> <base64>"${hint}`);
  }
  return { name, id: toHex(bytes.subarray(0, 4)), signature: bytes.slice(4) };
}

function malformed(cause: string): TlogError {
  return new TlogError('malformed_note', `the signed note is malformed: ${cause}`);
}
