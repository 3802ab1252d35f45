// A conversation's id is the agent's choice, and becomes a folder's name and part of a public one.
import { createHash } from 'node:crypto';
import { holdsToken } from '#anchor';
import { checkRunName } from '#client';
import { prefixedRunName } from '#recorder';
import { folderNameProblem } from '#service/folder-name';
import { HookError } from './errors.js';
import type { AgentName, RecordedEvent } from './event.js';

/** With a number after it and a prefix before it, the name must still fit the log's 200 characters. */
const MAX_ID_LENGTH = 80;
const MAX_PREFIX_LENGTH = 110;
const MAX_LABEL_LENGTH = 4096;

/** The name of a conversation's first run is its id, if that is safe. Any other id gives a name that has its hash. */
export function runName(conversation: string, number = 1): string {
  const suffix = number === 1 ? '' : `-${number}`;
  if (conversation.length <= MAX_ID_LENGTH && folderNameProblem(conversation) === undefined)
    return conversation + suffix;
  const words = holdsToken(conversation) ? null : conversation.slice(0, 40).match(/[A-Za-z0-9]+/g);
  return [...(words ?? ['conversation']), hashOf(conversation)].join('-') + suffix;
}

export function checkRunPrefix(prefix: string): void {
  checkRunName(prefixedRunName(prefix, 'run'));
  if (prefix.trim().length > MAX_PREFIX_LENGTH)
    throw new HookError('invalid_option', `--run-prefix may have ${MAX_PREFIX_LENGTH} characters at most`);
}

/** Distinct also where a file system ignores case. */
export function conversationKey(agent: AgentName, conversation: string): string {
  return `${agent}-${hashOf(conversation)}`;
}

/** `previous` names the run that this one continues. No erasure reaches a label, so a hidden run has no `cwd`. */
export function runLabels(
  { conversation, labels }: RecordedEvent,
  { previous, hide }: { previous?: string; hide?: boolean },
): Record<string, string> {
  const kept = Object.entries(labels).filter(([name]) => !hide || name === 'model');
  const all = {
    ...Object.fromEntries(kept),
    conversation,
    ...(previous !== undefined && { continues: previous }),
  };
  return Object.fromEntries(
    Object.entries(all).map(([name, text]) => [name, text.slice(0, MAX_LABEL_LENGTH)]),
  );
}

/** Of its JSON, since UTF-8 would make all lone surrogates one. */
function hashOf(conversation: string): string {
  return createHash('sha256').update(JSON.stringify(conversation)).digest('hex').slice(0, 32);
}
