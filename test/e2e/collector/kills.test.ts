import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { holdfast } from '../../support/cli.ts';
import { startLog } from '../../support/log-process.js';
import { collectorForTest, contentsOf, eventually, paymentsPolicy } from './scene.ts';

const KILLS = Number(process.env.TEST_KILLS ?? 6);
const AGENTS = 8;

/** Repeats each request, with its key, until it is answered. */
class Agents {
  runs: { name: string; root?: string; ops: object[]; notes: string[] }[] = [];
  replies = 0;
  retries = 0;
  isStopping = false;

  constructor(private readonly url) {}

  async work(agent) {
    for (let n = 0; !this.isStopping; n++) {
      const { id, name } = await this.send('/runs', n % 2 ? { name: `Agent${agent}-${n}` } : {});
      const run = { name, root: undefined, ops: [], notes: [] };
      this.runs.push(run);
      // Short runs keep starts and seals under way, and long ones live through several kills.
      for (let turn = 0; turn < (agent === 0 ? 20 : n % 4); turn++)
        await Promise.all([
          this.call(id, run, 1),
          this.call(id, run, turn % 2 ? 50_000 : 2),
          this.note(id, run),
        ]);
      run.root = (await this.send(`/runs/${id}/seal`)).root;
    }
  }

  private async call(id, run, cents) {
    const args = { cents, tag: randomUUID() };
    const { call, verdict } = await this.send(`/runs/${id}/calls`, { tool: 'pay.refund', arguments: args });
    assert.equal(verdict, cents > 10_000 ? 'block' : 'allow');
    if (verdict === 'allow') await this.send(`/runs/${id}/calls/${call}`, { output: args.tag });
    run.ops[call] = { tag: args.tag, output: verdict === 'allow' ? args.tag : undefined };
  }

  private async note(id, run) {
    const thought = randomUUID();
    await this.send(`/runs/${id}/notes`, { thought });
    run.notes.push(thought);
  }

  private async send(path, body = {}) {
    const init = { method: 'POST', headers: { 'idempotency-key': randomUUID() }, body: JSON.stringify(body) };
    for (; ; this.retries++) {
      const reply = await fetch(this.url + path, init)
        .then(async (response) => ({ ok: response.ok, text: await response.text() }))
        .catch(() => sleep(50));
      if (reply === undefined) continue;
      assert(reply.ok, reply.text);
      this.replies++;
      return reply.text && JSON.parse(reply.text);
    }
  }
}

it(
  'loses nothing that it acknowledged and doubles nothing, killed under load',
  { timeout: 300_000 + KILLS * 10_000 },
  async () => {
    const log = await startLog();
    onTestFinished(() => log.remove());
    const collector = await collectorForTest({
      log,
      flags: ['--policy', paymentsPolicy(), '--run-prefix', 'load'],
    });
    const agents = new Agents(collector.url);
    const working = Promise.all(Array.from({ length: AGENTS }, (_, agent) => agents.work(agent)));
    let startMs = 0;
    for (let kill = 1; kill <= KILLS; kill++) {
      const target = agents.replies + ((kill * 37) % 150);
      // Every fourth comes while the collector itself starts.
      if (kill % 4 === 0) await sleep(startMs * (0.6 + (kill % 20) / 40));
      else while (agents.replies < target) await Promise.race([sleep(2), working]);
      await collector.kill();
      const since = performance.now();
      const starting = collector.start();
      if (kill % 4 === 3 && kill < KILLS) starting.catch(() => {});
      else await starting.then(() => (startMs = performance.now() - since));
    }
    agents.isStopping = true;
    await working;

    const { runs } = agents;
    const names = runs.flatMap(({ name }) => [name, `${name}.tlog-proof`]);
    await eventually(() =>
      expect(readdirSync(collector.out).sort()).toEqual(['.collector', ...names].sort()),
    );
    await collector.stop();
    for (const run of runs) {
      const folder = join(collector.out, run.name);
      const { steps, ops, isAbandoned } = await contentsOf(folder);
      expect({
        ops: ops
          .toSorted((a, b) => a.tool_call_idx - b.tool_call_idx)
          .map((op) => ({ tag: (op.request.arguments ?? op.request).tag, output: op.outcome?.output })),
        notes: steps.map(({ thought }) => thought).filter(Boolean),
        isAbandoned,
        hasJournal: existsSync(join(folder, 'journal.jsonl')),
      }).toEqual({ ops: run.ops, notes: run.notes, isAbandoned: false, hasJournal: false });
    }
    const [verified, audited] = await Promise.all([
      holdfast(['verify', collector.out, '--json'], { env: log.env }),
      holdfast(['audit', collector.out, '--recorder', 'local', '--run-prefix', 'load'], { env: log.env }),
    ]);
    expect([verified.status, audited.status], verified.stderr + audited.stdout).toEqual([0, 0]);
    expect(new Set(verified.json.results.map(({ root }) => root))).toEqual(
      new Set(runs.map(({ root }) => root)),
    );
    expect(agents.retries).toBeGreaterThan(0);
    if (process.env.TEST_KILLS) console.log(`${KILLS} kills, ${runs.length} runs, ${agents.replies} replies`);
  },
);
