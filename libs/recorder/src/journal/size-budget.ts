import { MAX_FILE_BYTES, MAX_JSON_VALUES } from '#bundle';

export type Size = readonly [bytes: number, values: number];

/** What is left, in one file of a bundle, of the size that a verifier reads. */
export class SizeBudget {
  constructor(
    private bytes = MAX_FILE_BYTES - 2 ** 20,
    private values = MAX_JSON_VALUES - 1000,
  ) {}

  get left(): Size {
    return [this.bytes, this.values];
  }

  has(bytes: number, values: number): boolean {
    return bytes <= this.bytes && values <= this.values;
  }

  take(bytes: number, values: number): void {
    this.bytes -= bytes;
    this.values -= values;
  }
}
