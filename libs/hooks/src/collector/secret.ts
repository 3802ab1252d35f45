// A conversation's id is no secret, so the right to write to its run comes from a file that only its user can read.
import { createHmac } from 'node:crypto';
import { systemCause } from '#service/reason';
import { readUserSecret, userSecretPath } from '#service/user-secret';
import { HookError } from '../errors.js';
import type { AgentName } from '../event.js';

const FORMAT = 'holdfast/hook-secret/v1';

export function conversationSecret(agent: AgentName, conversation: string): string {
  return createHmac('sha256', userSecret())
    .update(JSON.stringify([agent, conversation]))
    .digest('hex');
}

function userSecret(): string {
  const path = userSecretPath('hook-secret');
  let secret: string | undefined;
  try {
    secret = readUserSecret(path, FORMAT);
  } catch (error) {
    const advice = 'XDG_STATE_HOME names another folder for it';
    throw new HookError('unreadable_secret', `cannot use ${path}: ${systemCause(error)}; ${advice}`);
  }
  if (secret !== undefined) return secret;
  throw new HookError(
    'unreadable_secret',
    `${path} is no ${FORMAT}; remove it, and open conversations go on in new runs`,
  );
}
