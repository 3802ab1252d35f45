// Claude Code, as in https://code.claude.com/docs/en/hooks and the types of its Agent SDK, at version 2.1.358.
import type { HookProtocol } from '../event.js';
import { cursor } from './cursor.js';
import { IGNORED, textOf } from './input.js';
import { defineProtocol, TIMEOUT_SECONDS } from './protocol.js';

/** The modes in which a hook's "ask" is documented to reach a person. `bypassPermissions` is not among them. */
const ASKING_MODES = new Set<unknown>(['default', 'acceptEdits', 'plan', 'auto']);
/** The other prompts come from timers, background tasks and other agents. */
const USER_SOURCES = new Set<unknown>([undefined, 'user', 'sdk']);

export const permissionDecision = (decision: 'ask' | 'deny', reason: string): object => ({
  hookSpecificOutput: {
    hookEventName: 'PreToolUse',
    permissionDecision: decision,
    permissionDecisionReason: reason,
  },
});

const own = defineProtocol({
  title: 'Claude Code',
  settingsFile: '~/.claude/settings.json',
  conversationMember: 'session_id',
  requestEvent: 'PreToolUse',
  endEvent: 'SessionEnd',
  // A timeout in the settings raises it, but not one in a plugin.
  endLimitMs: 1500,
  events: {
    UserPromptSubmit: (input) =>
      input.note(
        USER_SOURCES.has(input.text('source')) ? 'user' : 'system',
        input.text('prompt'),
        input.text('prompt_id'),
      ),
    PostToolUse: (input) => input.result({ output: input.member('tool_response') ?? null }),
    PostToolUseFailure: (input) => input.result({ error: input.member('error') ?? null }),
    PermissionDenied: (input) => input.denial(input.text('reason')),
    SubagentStop: (input) => input.note('subagent', input.text('last_assistant_message')),
    Stop: (input) => input.note('assistant', input.text('last_assistant_message'), input.text('prompt_id')),
  },
  // Settings that were copied to Codex work there, except that it runs the tool after an "ask". Only Codex sends turn_id.
  ask: (input, reason) =>
    ASKING_MODES.has(input.text('permission_mode')) && input.member('turn_id') === undefined
      ? permissionDecision('ask', reason)
      : undefined,
  deny: (reason) => permissionDecision('deny', reason),
  // "allow" would skip the permission prompt.
  proceed: () => ({}),
  notice: (systemMessage) => ({ systemMessage }),
  hook: (command, { isGate }) => ({
    hooks: [{ type: 'command', command, timeout: TIMEOUT_SECONDS, ...(isGate && { onFailure: 'block' }) }],
  }),
});

/** Cursor also runs the hooks in Claude Code's settings, with its own events. Those are for `hook cursor` to record. */
const isFromCursor = (input: unknown): boolean => textOf(input, 'cursor_version') !== undefined;

export const claudeCode: HookProtocol = {
  ...own,
  parse: (input) => (isFromCursor(input) ? IGNORED : own.parse(input)),
  reply: (input, verdict, notice) => (isFromCursor(input) ? cursor : own).reply(input, verdict, notice),
  failure: (input, message, isUnderPolicy) =>
    isFromCursor(input) ? cursor.failure(input, message, false) : own.failure(input, message, isUnderPolicy),
};
