// A conversation's id is no secret, so the right to write to its run comes from a file that only its user can read.
import { createHmac, randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { createDurablySync } from '#service/durable-file';
import { hasCode, systemCause } from '#service/reason';
import { HookError } from '../errors.js';
import type { AgentName } from '../event.js';

const FORMAT = 'holdfast/hook-secret/v1';

export function conversationSecret(agent: AgentName, conversation: string): string {
  return createHmac('sha256', userSecret())
    .update(JSON.stringify([agent, conversation]))
    .digest('hex');
}

function userSecret(): string {
  const given = process.env.XDG_STATE_HOME?.trim() ?? '';
  const path = join(isAbsolute(given) ? given : join(homedir(), '.local/state'), 'holdfast/hook-secret');
  let text: string;
  try {
    if (!existsSync(path)) create(path);
    text = readFileSync(path, 'utf8');
  } catch (error) {
    const advice = 'XDG_STATE_HOME names another folder for it';
    throw new HookError('unreadable_secret', `cannot use ${path}: ${systemCause(error)}; ${advice}`);
  }
  const [format, secret = ''] = text.trim().split(/\s+/);
  if (format === FORMAT && /^[0-9a-f]{64}$/.test(secret)) return secret;
  throw new HookError(
    'unreadable_secret',
    `${path} is no ${FORMAT}; remove it, and open conversations go on in new runs`,
  );
}

/** A link appears whole and replaces nothing, so hooks that start together agree on one secret. */
function create(path: string): void {
  const draft = `${path}.${randomBytes(6).toString('hex')}`;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  createDurablySync(draft, `${FORMAT} ${randomBytes(32).toString('hex')}\n`);
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  } finally {
    rmSync(draft);
  }
}
