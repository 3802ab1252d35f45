// The little of Postgres's protocol that the multiplexer reads and writes. A message is a type letter, a
// length that counts itself, and a body: https://www.postgresql.org/docs/current/protocol-message-formats.html

export const HEADER_BYTES = 5;

export const typeOf = (message: Buffer): string => String.fromCharCode(message[0]!);

export function frame(type: string, ...parts: (Buffer | string)[]): Buffer {
  const body = parts.map((part) => (typeof part === 'string' ? Buffer.from(part) : part));
  const message = Buffer.concat([Buffer.from(`${type}\0\0\0\0`), ...body]);
  message.writeInt32BE(message.length - 1, 1);
  return message;
}

/** The whole messages at the start of `bytes`, and what follows them. */
export function split(bytes: Buffer): { messages: Buffer[]; rest: Buffer } {
  const messages: Buffer[] = [];
  let start = 0;
  while (start + HEADER_BYTES <= bytes.length) {
    const end = start + 1 + bytes.readInt32BE(start + 1);
    if (end > bytes.length) break;
    messages.push(bytes.subarray(start, end));
    start = end;
  }
  return { messages, rest: bytes.subarray(start) };
}

export const stringAt = (message: Buffer, offset: number): string =>
  message.toString('utf8', offset, message.indexOf(0, offset));

/** The name and value pairs of a StartupMessage, which has a length and a version but no type. */
export function startupParameters(message: Buffer): Map<string, string> {
  const pairs = message.toString('utf8', 8).matchAll(/([^\0]+)\0([^\0]*)\0/g);
  return new Map(Array.from(pairs, ([, name, value]) => [name!, value!]));
}

/** AuthenticationOk, then ReadyForQuery. */
export const WELCOME = Buffer.concat([frame('R', '\0\0\0\0'), frame('Z', 'I')]);

/** Where a client's message names a prepared statement, unless that is the unnamed one. */
export function statementNameOffset(message: Buffer): number | undefined {
  const type = typeOf(message);
  let offset: number | undefined;
  if (type === 'P') offset = HEADER_BYTES;
  else if (type === 'B') offset = message.indexOf(0, HEADER_BYTES) + 1;
  else if ('CD'.includes(type) && message[HEADER_BYTES] === 'S'.charCodeAt(0)) offset = HEADER_BYTES + 1;
  return offset !== undefined && message[offset] !== 0 ? offset : undefined;
}

/** The SQL of a Query or a Parse. */
export function sqlOf(message: Buffer): string | undefined {
  if (typeOf(message) === 'Q') return stringAt(message, HEADER_BYTES);
  if (typeOf(message) === 'P') return stringAt(message, message.indexOf(0, HEADER_BYTES) + 1);
  return undefined;
}

/** The field of an ErrorResponse that holds its message. */
export function errorText(message: Buffer): string | undefined {
  const fields = message.toString('utf8', HEADER_BYTES).split('\0');
  return fields.find((field) => field.startsWith('M'))?.slice(1);
}

/** The first column of a DataRow, which follows the column count and its own length. */
export const firstColumn = (row: Buffer): string =>
  row.toString('utf8', HEADER_BYTES + 6, HEADER_BYTES + 6 + row.readInt32BE(HEADER_BYTES + 2));
