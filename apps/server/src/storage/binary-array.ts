// One-dimensional arrays in Postgres's binary format (array_recv). They save 9 µs an entry over pg's text arrays.
// An undefined value is NULL. An array of nothing but NULLs is sent empty, since unnest pads it.

const OID = { bytea: 17, int8: 20, int4: 23, text: 25 };
const HEADER_BYTES = 20;

export function int4Array(values: readonly (number | undefined)[]): Buffer {
  return encode(
    OID.int4,
    values,
    () => 4,
    (buffer, value, at) => buffer.writeInt32BE(value, at),
  );
}

export function int8Array(values: readonly (number | undefined)[]): Buffer {
  return encode(
    OID.int8,
    values,
    () => 8,
    (buffer, value, at) => buffer.writeBigInt64BE(BigInt(value), at),
  );
}

export function asciiArray(values: readonly (string | undefined)[]): Buffer {
  return encode(
    OID.text,
    values,
    (value) => value.length,
    (buffer, value, at) => buffer.write(value, at, 'latin1'),
  );
}

export function bytesArray(values: readonly Uint8Array[]): Buffer {
  return encode(
    OID.bytea,
    values,
    (value) => value.length,
    (buffer, value, at) => buffer.set(value, at),
  );
}

export function decodedArray(values: readonly (string | undefined)[], encoding: 'hex' | 'base64'): Buffer {
  return encode(
    OID.bytea,
    values,
    (value) => Buffer.byteLength(value, encoding),
    (buffer, value, at) => buffer.write(value, at, encoding),
  );
}

function encode<Value>(
  oid: number,
  column: readonly (Value | undefined)[],
  sizeOf: (value: Value) => number,
  write: (buffer: Buffer, value: Value, at: number) => unknown,
): Buffer {
  const values = column.every((value) => value === undefined) ? [] : column;
  let length = HEADER_BYTES;
  for (const value of values) length += value === undefined ? 4 : 4 + sizeOf(value);

  const buffer = Buffer.allocUnsafe(length);
  let at = 0;
  // Dimensions, flags, element type, length and lower bound.
  for (const field of [1, 0, oid, values.length, 1]) at = buffer.writeInt32BE(field, at);
  for (const value of values) {
    const size = value === undefined ? -1 : sizeOf(value);
    at = buffer.writeInt32BE(size, at);
    if (value === undefined) continue;
    write(buffer, value, at);
    at += size;
  }
  return buffer;
}
