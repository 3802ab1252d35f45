// Codex, as in codex-rs/hooks of its source, at version 0.177. It takes "ask" for a broken reply and runs the tool.
import type { HookProtocol } from '../event.js';
import { permissionDecision } from './claude-code.js';
import { defineProtocol, TIMEOUT_SECONDS } from './protocol.js';

/** The most that Codex gives the end event. */
const END_SECONDS = 3;

export const codex: HookProtocol = defineProtocol({
  title: 'Codex',
  settingsFile: '~/.codex/hooks.json',
  conversationMember: 'session_id',
  requestEvent: 'PreToolUse',
  endEvent: 'SessionEnd',
  endLimitMs: END_SECONDS * 1000,
  events: {
    // A subagent's prompt is written by the model. No id, since a user can say the same thing twice in one turn.
    UserPromptSubmit: (input) =>
      input.note(input.text('agent_id') === undefined ? 'user' : 'assistant', input.text('prompt')),
    PostToolUse: (input) => input.result({ output: input.member('tool_response') ?? null }),
    SubagentStop: (input) =>
      input.note('subagent', input.text('last_assistant_message'), input.text('turn_id')),
    Stop: (input) => input.note('assistant', input.text('last_assistant_message'), input.text('turn_id')),
  },
  deny: (reason) => permissionDecision('deny', reason),
  proceed: () => ({}),
  notice: (systemMessage) => ({ systemMessage }),
  hook: (command, { isGate, isEnd }) => ({
    hooks: [
      {
        type: 'command',
        command,
        timeout: isEnd ? END_SECONDS : TIMEOUT_SECONDS,
        ...(isGate && { onFailure: 'block' }),
      },
    ],
  }),
});
