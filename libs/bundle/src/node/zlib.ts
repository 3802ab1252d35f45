// zip.js sets up several streams for each entry, which takes 1.2 ms for a small one. These calls take a tenth of that.
import type { PackedFile } from '../folders/folder.js';

/** Loaded by the first zip, so that no other work waits for it. */
const zlib = (): typeof import('node:zlib') => process.getBuiltinModule('node:zlib');

export function unpack(packed: Uint8Array, { isDeflated, size, crc32 }: PackedFile): Uint8Array | undefined {
  const bytes = isDeflated ? inflate(packed, size) : packed;
  return bytes?.length === size && zlib().crc32(bytes) === crc32 >>> 0 ? bytes : undefined;
}

function inflate(packed: Uint8Array, size: number): Uint8Array | undefined {
  try {
    const options = { info: true, maxOutputLength: size + 1, chunkSize: Math.max(size + 1, 64) };
    // With `info`, the result is not what its type says.
    const { buffer, engine } = zlib().inflateRawSync(packed, options) as unknown as {
      buffer: Buffer;
      engine: { bytesWritten: number };
    };
    // What follows the stream's end, a program that unpacks as it reads would take for further entries.
    return engine.bytesWritten === packed.length ? buffer : undefined;
  } catch {
    return undefined;
  }
}
