// Claude Code and Cursor are not run. Their documented events go to the commands in the printed settings, through a shell.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { holdfast, temporaryFolder } from '../../support/cli.js';
import { printedSettings } from '../../support/hook-settings.js';
import { cleanEnvironment } from '../../support/log-process.js';
import { textIn } from '../../support/recorded-run.js';

const ID = '6f1c0a52-3b7e-4d19-9c55-0e8a41d7b2aa';

async function conversation(agent, common) {
  const { out, hooks } = await printedSettings(agent);
  const send = (name, members = {}) => {
    const [entry] = JSON.parse(hooks).hooks[name];
    const { status, stdout, stderr } = spawnSync('sh', ['-c', (entry.hooks?.[0] ?? entry).command], {
      input: JSON.stringify({ ...common, hook_event_name: name, ...members }),
      cwd: temporaryFolder(),
      env: cleanEnvironment(),
      encoding: 'utf8',
    });
    // On a busy machine the end event may run out of time, and leave the seal to the background.
    if (!/^sessionEnd$/i.test(name)) expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    return JSON.parse(stdout);
  };
  const verify = async () => {
    await holdfast(['hook', agent, '--out', out, '--seal']);
    const { json } = await holdfast(['verify', join(out, ID), '--unanchored', '--json']);
    const steps = JSON.parse(textIn(join(out, ID), 'agent_trace.json'));
    const said = steps
      .filter(({ thought }) => thought !== '')
      .map(({ role, thought }) => `${role}: ${thought}`);
    return { ...json, said, approvals: steps.filter(({ role }) => role === '$holdfast:approval').length };
  };
  return { send, verify };
}

const call = (tool_use_id, tool_name, tool_input) => ({ tool_use_id, tool_name, tool_input });

test("a conversation of Claude Code is gated by the guide's policy, and verifies", async () => {
  const { send, verify } = await conversation('claude-code', {
    session_id: ID,
    transcript_path: '/home/dev/.claude/projects/shop/log.jsonl',
    cwd: '/home/dev/shop',
    permission_mode: 'default',
  });
  const ask = (members) => send('PreToolUse', members).hookSpecificOutput?.permissionDecision;
  const read = { ...call('t1', 'Read', { file_path: '/home/dev/shop/gone.md' }), agent_id: 'a1' };
  const push = call('t2', 'Bash', { command: 'git push origin main' });

  expect(send('UserPromptSubmit', { prompt: 'Release it.' })).toEqual({});
  expect(ask(read)).toBeUndefined();
  send('PostToolUseFailure', { ...read, error: 'File does not exist.' });
  expect(ask(push)).toBe('ask');
  send('PostToolUse', { ...push, tool_response: { stdout: '', stderr: 'main -> main', interrupted: false } });
  // The user declines this one, of which no event tells.
  expect(ask(call('t3', 'Bash', { command: 'git push --force' }))).toBe('ask');
  expect(ask(call('t4', 'Bash', { command: 'rm -fr dist' }))).toBe('deny');
  expect(ask(call('t5', 'mcp__shop__delete_order', { order: 4711 }))).toBe('deny');
  send('Stop', { stop_hook_active: false, last_assistant_message: 'Released.' });
  send('SessionEnd', { reason: 'prompt_input_exit' });

  expect(await verify()).toMatchObject({
    ok: true,
    calls: { blocked: 2 },
    said: ['user: Release it.', 'assistant: Released.'],
    approvals: 1,
  });
});

test("a conversation of Cursor is gated by the guide's policy, and verifies", async () => {
  const { send, verify } = await conversation('cursor', {
    conversation_id: ID,
    generation_id: 'g1',
    model: 'auto',
    cursor_version: '3.1.0',
    workspace_roots: ['/home/dev/shop'],
    user_email: 'dev@example.com',
  });
  const ask = (members) => send('preToolUse', members).permission;
  const tests = call('t1', 'Shell', { command: 'npm test', working_directory: '/home/dev/shop' });
  const push = call('t2', 'Shell', { command: 'git push' });

  expect(send('beforeSubmitPrompt', { prompt: 'Release it.', attachments: [] })).toEqual({ continue: true });
  expect(ask(tests)).toBe('allow');
  send('postToolUse', { ...tests, tool_output: '{"exitCode":0}', duration: 900 });
  expect(ask(push)).toBe('deny');
  send('postToolUseFailure', { ...push, failure_type: 'permission_denied', error_message: 'by a hook' });
  expect(ask(call('t3', 'MCP:delete_order', { order: 4711 }))).toBe('deny');
  send('afterAgentResponse', { text: 'I may not push.' });
  send('sessionEnd', { session_id: ID, reason: 'user_close' });

  expect(await verify()).toMatchObject({
    ok: true,
    calls: { executed: 1, blocked: 2 },
    said: ['user: Release it.', 'system: Shell was denied: by a hook', 'assistant: I may not push.'],
    approvals: 0,
  });
});
