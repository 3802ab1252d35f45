// Writes zips byte by byte, after PKWARE's APPNOTE, so that a test can give one any trait or fault.
import { constants, crc32, deflateRawSync } from 'node:zlib';

const little = (bytes, value) => Buffer.from(new BigUint64Array([BigInt(value)]).buffer, 0, bytes);
const [u16, u32, u64] = [2, 4, 8].map((bytes) => (value) => little(bytes, value));
const join = (...parts) => Buffer.concat(parts.flat());
const extraField = (id, data) => join(u16(id), u16(data.length), data);
const MAX_32 = 0xffffffff;

/** With no matches in it, a Deflate stream is one of Deflate64 too. */
const PACKERS = {
  0: (bytes) => bytes,
  8: (bytes) => deflateRawSync(bytes),
  9: (bytes) => deflateRawSync(bytes, { strategy: constants.Z_HUFFMAN_ONLY }),
};

/** Files by path, as entries under a prefix. */
export const entriesOf = (files, prefix = '') =>
  [...files].map(([name, data]) => ({ name: prefix + name, data }));

/**
 * An entry has a `name` (text or bytes) and `data`, and may have: `method`, `flags`, `mode` (Unix), `descriptor`,
 * `zip64`, `unicodeName`; or, to lie, `size`, `crc`, `packed`, `localName`, `localFlags`, `offset` and `unlisted`.
 * `traits` are the defaults of every entry, and `count` what the zip says that it holds.
 */
export function makeZip(entries, traits = {}) {
  const [bodies, records] = [[], []];
  let at = 0;
  for (const entry of entries) {
    const { data = '', method = 8, descriptor, zip64, mode, unicodeName, ...rest } = { ...traits, ...entry };
    const [name, bytes] = [Buffer.from(rest.name), Buffer.from(data)];
    const { packed = (PACKERS[method] ?? PACKERS[0])(bytes), size = bytes.length, crc = crc32(bytes) } = rest;
    const { flags = 0, offset = at, localName = name, unlisted } = rest;
    const unicode = unicodeName
      ? extraField(0x7075, join(Buffer.of(1), u32(crc32(name)), Buffer.from(unicodeName)))
      : [];
    const extra = join(zip64 ? extraField(1, join(u64(size), u64(packed.length))) : [], unicode);
    const sums = [u32(crc), u32(zip64 ? MAX_32 : packed.length), u32(zip64 ? MAX_32 : size)];
    const start = [u16(zip64 ? 45 : 20), u16(flags | (descriptor ? 8 : 0)), u16(method), u16(0), u16(0x21)];
    const wide = zip64 ? u64 : u32;
    const localExtra = descriptor ? join(unicode) : extra;
    const body = join(
      u32(0x04034b50),
      rest.localFlags === undefined ? start : start.with(1, u16(rest.localFlags)),
      descriptor ? Buffer.alloc(12) : sums,
      [u16(Buffer.byteLength(localName)), u16(localExtra.length), Buffer.from(localName), localExtra, packed],
      descriptor ? [u32(0x08074b50), u32(crc), wide(packed.length), wide(size)] : [],
    );
    const madeBy = u16(mode === undefined ? 20 : 0x314);
    const lengths = [name.length, extra.length, 0, 0, 0].map(u16);
    if (!unlisted)
      records.push(
        join(
          u32(0x02014b50),
          madeBy,
          start,
          sums,
          lengths,
          u32((mode ?? 0) * 2 ** 16),
          u32(offset),
          name,
          extra,
        ),
      );
    bodies.push(body);
    at += body.length;
  }

  const directory = join(records);
  const { count = records.length, zip64 = count > 0xffff } = traits;
  const where = [count, count, directory.length, at];
  const end64 = join(u32(0x06064b50), u64(44), u16(45), u16(45), u64(0), where.map(u64));
  const locator = join(u32(0x07064b50), u32(0), u64(at + directory.length), u32(1));
  const stated = zip64 ? Buffer.alloc(12, 0xff) : [u16(count), u16(count), u32(directory.length), u32(at)];
  return join(bodies, directory, zip64 ? [end64, locator] : [], u32(0x06054b50), u32(0), stated, u16(0));
}
