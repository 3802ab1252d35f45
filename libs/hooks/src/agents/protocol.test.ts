import { describe, expect, it, onTestFinished } from 'vitest';
import { AGENT_NAMES, HookEventError } from '../event.js';
import { PROTOCOLS } from './index.js';

const CALL = { tool_name: 'Bash', tool_input: { command: 'ls' }, tool_use_id: 't1' };
const REQUEST = {
  'claude-code': 'PreToolUse',
  codex: 'PreToolUse',
  gemini: 'BeforeTool',
  cursor: 'preToolUse',
};

const event = (agent, name, members = {}) => ({
  hook_event_name: name,
  [agent === 'cursor' ? 'conversation_id' : 'session_id']: 'c1',
  ...members,
});
const request = (agent, members = {}) => event(agent, REQUEST[agent], { ...CALL, ...members });

const decision = (permissionDecision, permissionDecisionReason) => ({
  hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision, permissionDecisionReason },
});
const DENIAL = {
  'claude-code': (reason) => decision('deny', reason),
  codex: (reason) => decision('deny', reason),
  gemini: (reason) => ({ decision: 'deny', reason }),
  cursor: (reason) => ({ permission: 'deny', user_message: reason, agent_message: reason }),
};

/** Every agent reads the JSON only after a status of 0. */
function jsonOf({ status, stdout }) {
  expect(status).toBe(0);
  return JSON.parse(stdout);
}

const note = (role, text, id) => ({ kind: 'note', role, text, id });
const result = (outcome) => ({
  kind: 'result',
  id: 't1',
  tool: 'Bash',
  arguments: { command: 'ls' },
  outcome,
});

it.each([
  ['claude-code', 'UserPromptSubmit', { prompt: 'Hi', prompt_id: 'p1' }, note('user', 'Hi', 'p1')],
  ['claude-code', 'UserPromptSubmit', { prompt: 'Wake', source: 'loop_wakeup' }, note('system', 'Wake')],
  ['claude-code', 'PostToolUse', { ...CALL, tool_response: false }, result({ output: false })],
  ['claude-code', 'PostToolUseFailure', { ...CALL, error: 'Exit code 2' }, result({ error: 'Exit code 2' })],
  [
    'claude-code',
    'PermissionDenied',
    { ...CALL, reason: 'risky' },
    note('system', 'Bash was denied: risky', 't1'),
  ],
  ['claude-code', 'SubagentStop', { last_assistant_message: 'Found' }, note('subagent', 'Found')],
  ['claude-code', 'Stop', { last_assistant_message: 'Bye' }, note('assistant', 'Bye')],
  ['claude-code', 'SessionEnd', { reason: 'clear' }, { kind: 'end' }],
  ['codex', 'UserPromptSubmit', { prompt: 'Hi', turn_id: 'u1' }, note('user', 'Hi')],
  ['codex', 'UserPromptSubmit', { prompt: 'Look', agent_id: 'a1' }, note('assistant', 'Look')],
  ['codex', 'PostToolUse', { ...CALL, tool_response: '' }, result({ output: '' })],
  [
    'codex',
    'SubagentStop',
    { last_assistant_message: 'Found', turn_id: 'u2' },
    note('subagent', 'Found', 'u2'),
  ],
  ['codex', 'Stop', { last_assistant_message: 'Bye', turn_id: 'u1' }, note('assistant', 'Bye', 'u1')],
  ['gemini', 'BeforeAgent', { prompt: 'Hi' }, note('user', 'Hi')],
  ['gemini', 'AfterTool', { ...CALL, tool_response: { llmContent: 'a' } }, result({ output: 'a' })],
  [
    'gemini',
    'AfterTool',
    { ...CALL, tool_response: { error: { type: 'x' } } },
    result({ error: { type: 'x' } }),
  ],
  ['gemini', 'AfterAgent', { prompt: 'Hi', prompt_response: 'Bye' }, note('assistant', 'Bye')],
  ['cursor', 'beforeSubmitPrompt', { prompt: 'Hi', generation_id: 'g1' }, note('user', 'Hi', 'g1')],
  ['cursor', 'postToolUse', { ...CALL, tool_output: '{"n":1.0}' }, result({ output: '{"n":1.0}' })],
  ['cursor', 'postToolUseFailure', { ...CALL, error_message: 'slow' }, result({ error: 'slow' })],
  [
    'cursor',
    'postToolUseFailure',
    { ...CALL, failure_type: 'permission_denied' },
    note('system', 'Bash was denied', 't1'),
  ],
  ['cursor', 'subagentStop', { summary: 'Found' }, note('subagent', 'Found')],
  ['cursor', 'afterAgentResponse', { text: 'Bye' }, note('assistant', 'Bye')],
  ['cursor', 'sessionEnd', {}, { kind: 'end' }],
])('%s: reads %s with %j', (agent, name, members, expected) => {
  const input = event(agent, name, members);
  expect(PROTOCOLS[agent].parse(input)).toEqual({ conversation: 'c1', labels: {}, ...expected });
  expect(PROTOCOLS[agent].settings('h', false).hooks).toHaveProperty(name);
});

it.each([
  ['claude-code', 'PermissionRequest', CALL],
  ['codex', 'Stop', { last_assistant_message: null }],
  ['gemini', 'constructor', {}],
  ['cursor', 'beforeShellExecution', { command: 'ls' }],
  ['cursor', 'workspaceOpen', { conversation_id: undefined }],
])('%s: ignores %s with %j', (agent, name, members) => {
  expect(PROTOCOLS[agent].parse(event(agent, name, members))).toEqual({ kind: 'ignored' });
});

describe.each(AGENT_NAMES)('%s', (agent) => {
  const protocol = PROTOCOLS[agent];
  const others = Object.keys(protocol.settings('h', true).hooks).filter((name) => name !== REQUEST[agent]);

  it('reads a request, with its labels', () => {
    const place = agent === 'cursor' ? { cwd: '', workspace_roots: ['/shop'] } : { cwd: '/shop' };
    expect(protocol.parse(request(agent, { ...place, model: 'm' }))).toEqual({
      kind: 'request',
      conversation: 'c1',
      labels: { cwd: '/shop', model: 'm' },
      id: 't1',
      tool: 'Bash',
      arguments: { command: 'ls' },
      canAsk: false,
    });
  });

  it.each([
    [null, 'hook_event_name'],
    [[], 'hook_event_name'],
    [request(agent, { session_id: '', conversation_id: 7 }), '_id'],
    [request(agent, { tool_name: ['Bash'] }), 'tool_name'],
  ])('names what is wrong with %j', (input, member) => {
    expect(() => protocol.parse(input)).toThrow(HookEventError);
    expect(() => protocol.parse(input)).toThrow(`${member} is missing`);
  });

  it('grants no permission of its own for an allowed call', () => {
    const reply = protocol.reply(request(agent), { verdict: 'allow', ruleId: 'r', reason: 'fine' });
    expect(jsonOf(reply)).toEqual(agent === 'cursor' ? { permission: 'allow' } : {});
  });

  it.each(['block', 'phantom', 'ask'])('refuses on %s, with the reason as one line of text', (verdict) => {
    const reply = protocol.reply(request(agent), {
      verdict,
      ruleId: 'r',
      reason: '"no"\r\n\x1b[2J\u202eway',
    });
    expect(jsonOf(reply)).toEqual(DENIAL[agent]('Holdfast blocked this call (rule r): "no" [2J way'));
  });

  it('gives a reason also where the rule has none, and keeps a refusal under a notice', () => {
    expect(jsonOf(protocol.reply(request(agent), { verdict: 'block', reason: '' }, 'new run'))).toEqual({
      ...DENIAL[agent]('Holdfast blocked this call'),
      systemMessage: agent === 'cursor' ? undefined : 'Holdfast: new run',
    });
  });

  it.each([request(agent), undefined, {}, 'text'])(
    'refuses after a failure on %j, only under a policy',
    (input) => {
      expect(jsonOf(protocol.failure(input, 'disk full', true))).toEqual(
        DENIAL[agent]('Holdfast blocked this call, since it could not check and record it: disk full'),
      );
      const warning = 'Holdfast could not record this event: disk full';
      const reply = protocol.failure(input, 'disk full', false);
      expect(reply.stderr).toBe(`${warning}\n`);
      expect(jsonOf(reply)).toEqual(
        agent === 'cursor' ? { permission: 'allow' } : { systemMessage: warning },
      );
    },
  );

  it.each(others)('only warns after a failure on %s', (name) => {
    const { status, stdout, stderr } = protocol.failure(event(agent, name), 'disk full', true);
    expect(status).toBe(/^sessionEnd$/i.test(name) ? 1 : 0);
    expect(stderr).toContain('disk full');
    expect(stdout).not.toMatch(/decision|permission|followup|false/i);
  });

  it("refuses another agent's request in the way that all understand", () => {
    const input = request(agent === 'gemini' ? 'codex' : 'gemini');
    expect(() => protocol.parse(input)).toThrow('name the right agent');
    expect(protocol.failure(input, 'wrong agent', true)).toEqual({
      status: 2,
      stdout: '',
      stderr: expect.stringContaining('wrong agent'),
    });
  });

  it('has the agent block after a crash only before a tool, and only under a policy', () => {
    const [gated, plain] = [true, false].map((isUnderPolicy) => protocol.settings('h', isUnderPolicy).hooks);
    const closed = /"onFailure":"block"|"failClosed":true|exit 2/;
    expect(Object.keys(gated).filter((name) => closed.test(JSON.stringify(gated[name])))).toEqual([
      REQUEST[agent],
    ]);
    expect(JSON.stringify(plain)).not.toMatch(closed);
  });

  it("states its time limit in the agent's unit", () => {
    const [entry] = protocol.settings('h', true).hooks[REQUEST[agent]];
    expect((entry.hooks?.[0] ?? entry).timeout * (agent === 'gemini' ? 1 : 1000)).toBe(
      protocol.timeLimitsMs.event,
    );
  });
});

it('gemini: blocks after a crash on Windows too, in the words of PowerShell', () => {
  const { platform } = process;
  onTestFinished(() => void Object.defineProperty(process, 'platform', { value: platform }));
  Object.defineProperty(process, 'platform', { value: 'win32' });
  const [{ command }] = PROTOCOLS.gemini.settings('h', true).hooks.BeforeTool[0].hooks;
  expect(command).toMatch(/^h; if \(\$LASTEXITCODE -ne 0\) { .*hook failed.*; exit 2 }$/);
});

describe('claude-code', () => {
  const protocol = PROTOCOLS['claude-code'];

  it.each([
    [{ permission_mode: 'default' }, 'ask'],
    [{ permission_mode: 'acceptEdits' }, 'ask'],
    [{ permission_mode: 'plan' }, 'ask'],
    [{ permission_mode: 'auto' }, 'ask'],
    [{ permission_mode: 'bypassPermissions' }, 'deny'],
    [{ permission_mode: 'dontAsk' }, 'deny'],
    [{ permission_mode: 'somethingNew' }, 'deny'],
    [{ permission_mode: 'default', turn_id: 'only Codex sends this' }, 'deny'],
  ])('answers an ask with %j by %s', (members, expected) => {
    const input = request('claude-code', members);
    expect(protocol.parse(input).canAsk).toBe(expected === 'ask');
    expect(jsonOf(protocol.reply(input, { verdict: 'ask', reason: 'why' }))).toEqual(
      decision(expected, expect.stringMatching(/: why$/)),
    );
  });

  it("leaves Cursor's events to the hook for Cursor", () => {
    const input = request('cursor', { cursor_version: '3.1.0', session_id: 'c1' });
    expect(protocol.parse(input)).toEqual({ kind: 'ignored' });
    expect(jsonOf(protocol.reply(input))).toEqual({ permission: 'allow' });
  });

  it("does not take a tool's arguments for a sign of Cursor", () => {
    expect(protocol.parse(request('claude-code', { tool_input: { cursor_version: '3' } })).kind).toBe(
      'request',
    );
  });
});
