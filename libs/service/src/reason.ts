import { getSystemErrorMap, inspect } from 'node:util';

/** What was thrown, in words. Not all that libraries throw is an Error, or has a message. */
export function reasonOf(thrown: unknown): string {
  if (typeof thrown !== 'object' || thrown === null) return String(thrown);
  const { name, message, code, errno, errors, cause } = thrown as Record<string, unknown>;
  if (typeof message === 'string' && message !== '') return message;
  // A host with several addresses fails with one error for each, and no message of its own.
  if (Array.isArray(errors) && errors.length > 0) return errors.map(reasonOf).join('; ');
  if (cause !== undefined && cause !== thrown) return reasonOf(cause);
  const marks = [name, code, errno].filter((mark) => typeof mark === 'string' || typeof mark === 'number');
  // The names of its members and not their values, which may be secret.
  return marks.join(' ') || `an object with no message: ${inspect(Object.keys(thrown).slice(0, 6))}`;
}

/** The system's own words for a failed call, such as "permission denied". */
export function systemCause(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? message;
}

/** Whether it is an error of the system or of the recorder with one of these codes. */
export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return codes.includes((error as { code?: string } | undefined)?.code ?? '');
}
