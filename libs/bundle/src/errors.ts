export type BundleErrorCode =
  /** The path that was given does not exist. */
  | 'not_found'
  | 'not_a_bundle'
  /** The system refused a read, which says nothing about the bundle. */
  | 'unreadable'
  | 'missing_file'
  /** Absolute, leading out of the bundle, or not a regular file. */
  | 'unsafe_path'
  | 'too_large'
  | 'malformed_json'
  | 'malformed_record'
  | 'unsupported_schema'
  /** The steps and the ops do not account for each other. */
  | 'inconsistent_run';

export class BundleError extends Error {
  override readonly name = 'BundleError';

  constructor(
    readonly code: BundleErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Runs `read`, and puts `location` in front of the message of any BundleError. */
export function prefixErrors<T>(location: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof BundleError ? new BundleError(error.code, `${location}: ${error.message}`) : error;
  }
}
