import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { collectorDestination, folderDestination, PROTOCOLS } from '#hooks';
import { readPolicy } from '#recorder';
import { startCollector } from '../../support/collector-process.js';
import { cleanEnvironment, SHIPPED_BIN, startLog } from '../../support/log-process.js';

const AGENT = 'claude-code';
const EARLIER_CALLS = 999;
const TURNS_A_ROUND = 7;
const RULE = '[[rules]]\nid = "no"\nverdict = "block"\nreason = "not here"\n';
const POLICIES = {
  patterns: `schema_version = 1\n${RULE}tool_pattern = "webfetch"\n`,
  cel: `schema_version = 2\ndefault = "allow"\n${RULE}tool_pattern = "bash"\nwhen = 'args.command.startsWith("sudo") || args.command.matches("rm +-[a-z]*r")'\n`,
};

export async function hook({ report, options }) {
  const folder = mkdtempSync(join(tmpdir(), 'hook-'));
  const paths = Object.fromEntries(Object.keys(POLICIES).map((name) => [name, join(folder, `${name}.toml`)]));
  for (const [name, path] of Object.entries(paths)) writeFileSync(path, POLICIES[name]);
  const outer = process.env;
  const log = await startLog();
  const collector = await startCollector({ log, flags: ['--policy', paths.cel] });
  const local = (policy, env) => {
    const out = mkdtempSync(join(folder, 'runs-'));
    const flags = ['--out', out, '--policy', policy];
    const background = [SHIPPED_BIN, 'hook', AGENT, ...flags, '--background'];
    return {
      flags,
      env,
      fill: folderDestination({
        agent: AGENT,
        out,
        policyPath: policy,
        policy: () => readPolicy(policy),
        log() {
          throw new Error('the calls in between would go to another run than the one that is measured');
        },
        background,
      }),
    };
  };
  const ways = {
    'a policy of patterns': local(paths.patterns),
    'a policy with CEL': local(paths.cel),
    'a policy with CEL and a log': local(paths.cel, log.env),
    'a collector': {
      flags: ['--collector', collector.url],
      fill: collectorDestination({ agent: AGENT, url: collector.url }),
    },
  };
  try {
    for (const [name, way] of Object.entries(ways)) {
      process.env = cleanEnvironment({ XDG_STATE_HOME: folder, ...way.env });
      const { bare, ...hooks } = await measure(way, options.rounds * TURNS_A_ROUND);
      for (const [event, time] of Object.entries(hooks))
        report.ratio(`A hook with ${name}, ${event}, against the start of Node`, time, bare, ' ms');
    }
  } finally {
    process.env = outer;
    await collector.remove();
    await log.remove();
  }
}

/** Median times. The sides take turns, so that all meet the same noise. */
async function measure({ flags, fill }, turns) {
  const send = (input) => time([SHIPPED_BIN, 'hook', AGENT, ...flags], JSON.stringify(input));
  // The program starts the run. The calls in between take the same code, without a process for each.
  await send(event('long', 'first', 'PreToolUse'));
  const deadline = { waitFor() {}, extend() {} };
  for (let call = 0; call < EARLIER_CALLS; call++) {
    for (const name of ['PreToolUse', 'PostToolUse'])
      await fill(PROTOCOLS[AGENT].parse(event('long', `earlier-${call}`, name)), deadline);
  }
  const sides = {
    bare: () => time(['-e', '0'], ''),
    'the first call': (turn) => send(event(`new-${turn}`, 'first', 'PreToolUse')),
    'the 1,000th call': (turn) => send(event('long', `call-${turn}`, 'PreToolUse')),
    'the 1,000th result': (turn) => send(event('long', `call-${turn}`, 'PostToolUse')),
  };
  const times = Object.fromEntries(Object.keys(sides).map((side) => [side, []]));
  for (let turn = 0; turn < turns; turn++)
    for (const [side, run] of Object.entries(sides)) times[side].push(await run(turn));
  const median = (all) => all.toSorted((a, b) => a - b)[Math.floor(turns / 2)];
  return Object.fromEntries(Object.entries(times).map(([side, all]) => [side, median(all)]));
}

function event(conversation, id, name) {
  return {
    hook_event_name: name,
    session_id: conversation,
    tool_use_id: id,
    tool_name: 'Bash',
    tool_input: { command: `grep -rn ${id} src` },
    ...(name === 'PostToolUse' && { tool_response: { stdout: 'a line of output\n'.repeat(60) } }),
  };
}

async function time(args, input) {
  const started = performance.now();
  const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  child.stdin.on('error', () => {}).end(input);
  const [reply] = await Promise.all([text(child.stdout), once(child, 'close')]);
  if (input !== '' && reply !== '{}\n') throw new Error(`the hook answered ${reply}`);
  return performance.now() - started;
}
