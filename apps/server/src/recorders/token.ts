import { hash } from 'node:crypto';

/** A token has 256 random bits, so a plain hash hides it. */
export function hashToken(token: string): string {
  return hash('sha256', token, 'base64');
}
