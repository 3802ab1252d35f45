// The zip that `export` and `disclose` hand over.
import { randomBytes } from 'node:crypto';
import {
  closeSync,
  fsyncSync,
  linkSync,
  lstatSync,
  openSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32, deflateRawSync } from 'node:zlib';
import type { ZipInputFile } from 'fflate';
import { baseName, isZipName, MAX_ZIP_BYTES, MAX_ZIP_ENTRIES, OPENINGS_FILE, UnpackedNames } from '#bundle';
import { removeRemains, syncFolder } from '#service/durable-file';
import { packageFolder } from '../files/read-file.js';
import { unwritable } from '../files/write-file.js';
import { CliError } from '../output/failure.js';

export type ZipEntry = readonly [name: string, bytes: Uint8Array];

export const VERIFIER_FILE = 'verifier.html';
export const README_FILE = 'README.txt';

const README = `This zip holds records of what an AI agent did, with proofs that they are in a Holdfast log.

To check them you need that log's trust file. Get it from the log's operator, or use one that you have already.
Then do either of these. Neither needs a network.

  - Run: holdfast verify <this zip> --trust <trust file> --offline --require-marks
    To read the runs, put "show" for "verify", and leave out --require-marks.
  - Open ${VERIFIER_FILE} in a browser, choose the trust file, and drop this zip on the page.

A trust file or a verifier that came with the evidence proves nothing until you have compared it with your own:
whoever forged the evidence could forge those too. That includes this ${VERIFIER_FILE}. Your own is
dist/web/${VERIFIER_FILE} in the holdfast package.

A pass shows that a run was logged. To know which run it is, also give the recorder and the run that you expect.
`;

const DEFLATE = 8;
const UNIX = 3;
/** Bit 3, as fflate counts from bit 1. By itself it sets that in an entry's header, but not in the directory. */
const HAS_DESCRIPTOR = 4;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

interface ZipOptions {
  /** Absent for a command that has no --force. */
  readonly replace?: boolean;
}

/** Refuses, before any work is done, a path that is no zip's or is taken. */
export function checkNewZip(path: string, { replace }: ZipOptions = {}): void {
  if (!isZipName(path)) throw new CliError('usage', `--out ${path} must end in .zip`);
  const stats = onDisk(path, () => lstatSync(path, { throwIfNoEntry: false }));
  if (stats === undefined || (replace && stats.isFile())) return;
  throw exists(path, replace === false && stats.isFile() ? ', or --force' : '');
}

/**
 * Adds the verifier and a note for the recipient. Entries are taken one at a time, and the zip appears whole or not
 * at all. Only its owner may read it, since it may hold values in the clear.
 */
export async function writeEvidenceZip(
  path: string,
  entries: Iterable<ZipEntry> | AsyncIterable<ZipEntry>,
  options: ZipOptions = {},
): Promise<void> {
  checkNewZip(path, options);
  const verifier = readFileSync(join(packageFolder(), 'dist/web', VERIFIER_FILE));
  const temporary = join(dirname(path), `.holdfast-${randomBytes(6).toString('hex')}.tmp`);
  const onSignal = (signal: NodeJS.Signals): void => {
    removeRemains(temporary);
    process.kill(process.pid, signal);
  };
  const file = onDisk(path, () => openSync(temporary, 'wx', 0o600));
  for (const signal of SIGNALS) process.once(signal, onSignal);
  try {
    try {
      const zip = await startZip(path, (chunk) => onDisk(path, () => writeFileSync(file, chunk)));
      await zip.add([README_FILE, Buffer.from(README)]);
      await zip.add([VERIFIER_FILE, verifier]);
      for await (const entry of entries) await zip.add(entry);
      zip.close();
      onDisk(path, () => fsyncSync(file));
    } finally {
      closeSync(file);
    }
    onDisk(path, () => {
      if (options.replace) renameSync(temporary, path);
      else renameToNew(temporary, path);
      syncFolder(dirname(path));
    });
  } finally {
    removeRemains(temporary);
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}

/**
 * It refuses to write what would be refused when it is read. fflate lays it out, since zip.js's writer takes 0.7 ms and
 * 5 KB for each entry, where this takes 0.03 ms and 1.4 KB.
 */
async function startZip(
  path: string,
  write: (chunk: Uint8Array) => void,
): Promise<{ add(entry: ZipEntry): Promise<void>; close(): void }> {
  const { Zip } = await import('fflate');
  // fflate would catch what is thrown at it, so its output is written afterwards.
  const chunks: Uint8Array[] = [];
  let failure: Error | null = null;
  const writer = new Zip((error, chunk) => {
    if (error) failure ??= error;
    else chunks.push(chunk);
  });
  const flush = (): void => {
    if (failure) throw failure;
    write(Buffer.concat(chunks.splice(0)));
  };
  const names = new UnpackedNames(path);
  const now = Date.now();
  let [count, size] = [0, 0];
  return {
    async add([name, bytes]) {
      count += names.add(name, false);
      size += bytes.length;
      if (count > MAX_ZIP_ENTRIES || size > MAX_ZIP_BYTES) {
        throw new CliError(
          'usage',
          `${path} would hold more than ${MAX_ZIP_ENTRIES} files and folders or ${MAX_ZIP_BYTES / 2 ** 30} GiB, which is the limit; export fewer runs at a time`,
        );
      }
      const mode = baseName(name) === OPENINGS_FILE ? 0o100600 : 0o100644;
      const file: ZipInputFile = {
        filename: name,
        size: bytes.length,
        crc: crc32(bytes),
        compression: DEFLATE,
        flag: HAS_DESCRIPTOR,
        os: UNIX,
        attrs: mode << 16,
        mtime: now,
      };
      writer.add(file);
      file.ondata!(null, deflateRawSync(bytes), true);
      flush();
      // Nothing above need wait for the system, and a signal is handled only in a turn of the event loop.
      await new Promise(setImmediate);
    },
    close() {
      writer.end();
      flush();
    },
  };
}

/** A link fails where a file has appeared meanwhile. Some file systems have none. */
function renameToNew(temporary: string, path: string): void {
  try {
    linkSync(temporary, path);
  } catch {
    if (lstatSync(path, { throwIfNoEntry: false })) throw exists(path);
    renameSync(temporary, path);
  }
}

function exists(path: string, orElse = ''): CliError {
  return new CliError(
    'file_exists',
    `${path} exists already, and was left as it is; give another --out${orElse}`,
  );
}

function onDisk<T>(path: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw error instanceof CliError ? error : unwritable(path, 'the zip', error);
  }
}
