// Cursor, as in https://cursor.com/docs/hooks. It accepts "ask" before a tool, but does not enforce it.
// Its events for shell commands, files and MCP repeat what those for all tools say, so they are not recorded.
import type { HookProtocol } from '../event.js';
import { defineProtocol, TIMEOUT_SECONDS } from './protocol.js';

function proceed(event: string | undefined): object {
  // Cursor has no way to abstain: it blocks after a reply with no permission. Its own allowlist and prompt follow an "allow".
  if (event === 'preToolUse' || event === undefined) return { permission: 'allow' };
  return event === 'beforeSubmitPrompt' ? { continue: true } : {};
}

export const cursor: HookProtocol = defineProtocol({
  title: 'Cursor',
  settingsFile: '~/.cursor/hooks.json',
  conversationMember: 'conversation_id',
  requestEvent: 'preToolUse',
  endEvent: 'sessionEnd',
  // It does not promise to wait at all.
  endLimitMs: 1500,
  events: {
    beforeSubmitPrompt: (input) => input.note('user', input.text('prompt'), input.text('generation_id')),
    postToolUse: (input) => input.result({ output: input.member('tool_output') ?? null }),
    postToolUseFailure: (input) =>
      input.text('failure_type') === 'permission_denied'
        ? input.denial(input.text('error_message'))
        : input.result({ error: input.member('error_message') ?? null }),
    subagentStop: (input) => input.note('subagent', input.text('summary')),
    afterAgentResponse: (input) => input.note('assistant', input.text('text')),
  },
  // Its command line gives the model only user_message.
  deny: (reason) => ({ permission: 'deny', user_message: reason, agent_message: reason }),
  proceed,
  // It shows a message only with a refusal.
  notice: () => ({}),
  hook: (command, { isGate }) => ({ command, timeout: TIMEOUT_SECONDS, ...(isGate && { failClosed: true }) }),
  otherSettings: { version: 1 },
});
