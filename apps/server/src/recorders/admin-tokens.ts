import { tokenLines } from '#anchor';
import { StartupError } from '#service';
import type { SecretFile } from '../secret-file.js';

const MIN_TOKEN_LENGTH = 32;

/** Every token in the file is good, so that a new one can reach all instances before the old one goes. */
export function readAdminTokens(file: SecretFile): string[] {
  const tokens = tokenLines(file.read());
  if (
    tokens.length > 0 &&
    tokens.every((token) => token.length >= MIN_TOKEN_LENGTH && /^[!-~]+$/.test(token))
  )
    return tokens;
  throw new StartupError(
    'invalid_configuration',
    `${file.name} must hold one token a line, each of at least ${MIN_TOKEN_LENGTH} ASCII characters with no ` +
      'space; "holdfast admin-token add" makes one',
  );
}
