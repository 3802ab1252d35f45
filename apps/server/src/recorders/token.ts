import { hash, randomBytes } from 'node:crypto';
import { TOKEN_PREFIX } from '#anchor';

export function newToken(): string {
  return TOKEN_PREFIX + randomBytes(32).toString('base64url');
}

/** A token has 256 random bits, so a plain hash hides it. */
export function hashToken(token: string): string {
  return hash('sha256', token, 'base64');
}
