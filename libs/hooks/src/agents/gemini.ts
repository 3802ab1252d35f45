// Gemini CLI, as in docs/hooks and packages/core/src/hooks of its source, at version 0.72. Its calls have no id.
// Its undocumented "ask" is not used: that overrides a denial by its own policy, and waits for ever with no terminal.
import type { HookEvent, HookProtocol } from '../event.js';
import { memberOf, type AgentInput } from './input.js';
import { defineProtocol, TIMEOUT_SECONDS } from './protocol.js';

/** `llmContent` is what the model is given. The rest of a response repeats it for the screen. */
function result(input: AgentInput): HookEvent {
  const response = input.member('tool_response');
  const error = memberOf(response, 'error');
  return input.result(error === undefined ? { output: memberOf(response, 'llmContent') ?? null } : { error });
}

/** Gemini runs the tool after a status of 1, which is what Node gives for a crash. On Windows its shell is PowerShell. */
const failingClosed = (command: string): string =>
  process.platform === 'win32'
    ? `${command}; if ($LASTEXITCODE -ne 0) { [Console]::Error.WriteLine('The Holdfast hook failed.'); exit 2 }`
    : `${command} || { echo 'The Holdfast hook failed.' >&2; exit 2; }`;

export const gemini: HookProtocol = defineProtocol({
  title: 'Gemini CLI',
  settingsFile: '~/.gemini/settings.json',
  conversationMember: 'session_id',
  requestEvent: 'BeforeTool',
  endEvent: 'SessionEnd',
  // It does not promise to wait at all.
  endLimitMs: 1500,
  events: {
    BeforeAgent: (input) => input.note('user', input.text('prompt')),
    AfterTool: result,
    AfterAgent: (input) => input.note('assistant', input.text('prompt_response')),
  },
  deny: (reason) => ({ decision: 'deny', reason }),
  // Not an empty reply, in whose place Gemini would read stderr.
  proceed: () => ({}),
  notice: (systemMessage) => ({ systemMessage }),
  hook: (command, { isGate }) => ({
    hooks: [
      {
        type: 'command',
        name: 'holdfast',
        command: isGate ? failingClosed(command) : command,
        timeout: TIMEOUT_SECONDS * 1000,
      },
    ],
  }),
});
