import { createHash } from 'node:crypto';
import { canonicalJson, isJsonObject, type Json } from '#bundle';

/** How much text is gathered for each call of the hash. */
const BATCH = 1 << 16;

/** The size and SHA-256 of a value's canonical JSON, which may be too long to be one string. */
export function digestOf(json: Json): [bytes: number, sha256: string] {
  const hash = createHash('sha256');
  let bytes = 0;
  let batch = '';
  const flush = (): void => {
    bytes += Buffer.byteLength(batch);
    hash.update(batch);
    batch = '';
  };
  const write = (before: string, value: Json): void => {
    batch += before;
    if (Array.isArray(value)) {
      batch += '[';
      value.forEach((item, i) => write(i === 0 ? '' : ',', item));
      batch += ']';
    } else if (isJsonObject(value)) {
      batch += '{';
      const names = Object.keys(value).sort();
      names.forEach((name, i) => write(`${i === 0 ? '' : ','}${canonicalJson(name)}:`, value[name]!));
      batch += '}';
    } else {
      batch += canonicalJson(value);
    }
    if (batch.length >= BATCH) flush();
  };
  write('', json);
  flush();
  return [bytes, hash.digest('hex')];
}
