import { MAX_FILE_BYTES, MAX_JSON_VALUES } from '#bundle';

/** Set aside with each request, so that its op fits in the transcript at least as a failure. */
export const OP_FRAME = { bytes: 384, values: 16 } as const;
export const LIMITS = `a bundle's trace and transcript each hold ${MAX_FILE_BYTES / 2 ** 20} MiB and ${MAX_JSON_VALUES} JSON values`;

/** What is left, in one file of a bundle, of the size that a verifier reads. */
export class Room {
  private bytes = MAX_FILE_BYTES - 2 ** 20;
  private values = MAX_JSON_VALUES - 1000;

  has(bytes: number, values: number): boolean {
    return bytes <= this.bytes && values <= this.values;
  }

  take(bytes: number, values: number): void {
    this.bytes -= bytes;
    this.values -= values;
  }
}
