import { MAX_FILE_BYTES, MAX_JSON_VALUES, OPENINGS_FILE } from '#bundle';
import { RecorderError } from '../errors.js';

const FILE_LIMITS = `${MAX_FILE_BYTES / 2 ** 20} MiB and ${MAX_JSON_VALUES} JSON values`;
export const EVENT_LIMITS = `a bundle's trace and transcript each hold ${FILE_LIMITS}`;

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

export function runFull(limit = EVENT_LIMITS): RecorderError {
  return new RecorderError(
    'run_full',
    `this step does not fit, since ${limit}; seal the run and start another`,
  );
}

export function openingsFull(): RecorderError {
  return runFull(`${OPENINGS_FILE} holds ${FILE_LIMITS}`);
}
