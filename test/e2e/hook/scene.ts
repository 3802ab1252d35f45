import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, vi } from 'vitest';
import { inspectBundle } from '#bundle';
import { folderFiles } from '#bundle/node';
import { HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { cleanEnvironment } from '../../support/log-process.js';

export const POLICY = `schema_version = 2
default = "allow"

[[rules]]
id = "no-rm"
tool_pattern = "bash"
when = 'args.command.matches("^rm\\\\s")'
verdict = "block"
reason = "nothing is deleted"

[[rules]]
id = "deploys"
tool_pattern = "deploy"
verdict = "ask"
reason = "a deploy needs approval"

[[rules]]
id = "two-mails"
tool_pattern = "mail"
history_tool_pattern = "mail"
history_max_calls = 2
verdict = "block"
reason = "two mails a run"
`;

// Claude Code's events, unless a test names another agent.
const event = (name, members) => ({ session_id: 'c1', hook_event_name: name, ...members });
const call = (id, tool, input) => ({ tool_use_id: id, tool_name: tool, tool_input: input });
export const prompt = (words = 'hello') => event('UserPromptSubmit', { prompt: words });
export const stop = () => event('Stop', { last_assistant_message: 'done' });
export const end = () => event('SessionEnd');
export const request = (id, tool = 'Bash', input = { command: 'ls' }) =>
  event('PreToolUse', { ...call(id, tool, input), permission_mode: 'default' });
export const resultOf = (requested, output = 'ok') => ({
  ...requested,
  hook_event_name: 'PostToolUse',
  tool_response: output,
});

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });

/** A folder of runs and a policy. With `flags`, the hook gets those in place of --out and --policy. */
export class Scene {
  folder = temporaryFolder();
  out = join(this.folder, 'runs');
  policy = join(this.folder, 'policy.toml');

  constructor({ agent = 'claude-code', flags, env } = {}) {
    writeFileSync(this.policy, POLICY);
    Object.assign(this, { agent, flags: flags ?? ['--out', this.out, '--policy', this.policy] });
    this.env = { XDG_STATE_HOME: this.folder, ...env };
  }

  /** Leaves stdin open. `reply` resolves once every pipe has closed, as an agent waits for that. */
  start({ agent = this.agent, flags = this.flags, env, node = [] } = {}) {
    const child = spawn(process.execPath, [...node, HOLDFAST_BIN, 'hook', agent, ...flags], {
      cwd: this.folder,
      env: cleanEnvironment({ ...this.env, ...env }),
    });
    child.stdin.on('error', () => {});
    const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { child, reply: ended.then(([stdout, stderr, [status]]) => replyOf(stdout, stderr, status)) };
  }

  send(input, options) {
    const { child, reply } = this.start(options);
    child.stdin.end(typeof input === 'string' || Buffer.isBuffer(input) ? input : JSON.stringify(input));
    return reply;
  }

  /** One after another. Gives what the agent would do after each. */
  async decisions(...events) {
    const decisions = [];
    for (const each of events) decisions.push((await this.send(each)).decision);
    return decisions;
  }

  seal(options) {
    return this.send('', { flags: [...this.flags, '--seal'], ...options });
  }

  get runs() {
    return readdirSync(this.out).filter((name) => !name.startsWith('.'));
  }

  get problems() {
    const path = join(this.out, '.hooks/problems.log');
    return existsSync(path) ? readFileSync(path, 'utf8') : '';
  }

  bundle(name = 'c1') {
    return bundleIn(join(this.out, name));
  }
}

/** Waits for the bundle, which must be intact. A call is given as `tool: how it ended`. */
async function bundleIn(folder) {
  await eventually(() => {
    const files = readdirSync(folder);
    expect(files).toContain('witness_manifest.json');
    expect(files.filter((file) => /^(journal|lock-)/.test(file))).toEqual([]);
  });
  const inspection = await inspectBundle(folderFiles(folder), { records: true });
  expect(inspection.intact).toBe(true);
  const { steps } = inspection.records;
  const ops = steps.flatMap((step) => step.ops).toSorted((a, b) => a.tool_call_idx - b.tool_call_idx);
  const ending = ({ disposition, outcome }) => disposition ?? outcome.output ?? outcome.error.error_kind;
  const json = (file) => JSON.parse(readFileSync(join(folder, file), 'utf8'));
  return {
    ...inspection,
    ops,
    endings: ops.map((op) => `${op.tool_name}: ${ending(op)}`),
    steps: json('agent_trace.json'),
    labels: json('run_details.json').labels,
  };
}

/** `decision` is `proceed` only for a reply that says nothing at all, and `warn` for one that only has a message. */
function replyOf(stdout, stderr, status) {
  const json = stdout.startsWith('{') ? JSON.parse(stdout) : undefined;
  const { permissionDecision, permissionDecisionReason } = json?.hookSpecificOutput ?? {};
  const given = permissionDecision ?? json?.decision ?? json?.permission;
  const decision =
    status === 2 ? 'deny' : (given ?? (stderr === '' && stdout === '{}\n' ? 'proceed' : 'warn'));
  const message = permissionDecisionReason ?? json?.reason ?? json?.systemMessage ?? stderr;
  return { stdout, stderr, status, json, decision, message };
}
