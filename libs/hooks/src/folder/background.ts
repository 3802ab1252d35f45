// All that waits for the log, or takes long, is done by a process that outlives the hook and the agent.
// One at a time serves an agent's runs, so that a busy conversation does not start Node for each call. Two do no harm.
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { markLater, type LogOptions } from '#recorder';
import { hasCode } from '#service/reason';
import type { AgentName } from '../event.js';
import { finishRun, isIdle } from './sealing.js';
import { HookState, type Stage } from './state.js';

const PAUSE_MS = 250;
const RETRY_MS = 3000;
/** It stays for so long after the last event, and keeps trying a log that fails. */
const QUIET_MS = 15_000;
/** The next one has the settings of a later hook. */
const LIFETIME_MS = 60_000;

/** `args` are Node's. Call it after the event is recorded: a process that is about to leave looks once more. */
export function startBackground(state: HookState, agent: AgentName, args: readonly string[]): void {
  const path = pidFile(state, agent);
  if (isServed(path)) return;
  // Loading it takes 1 ms, which most hooks need not spend.
  const { spawn } = process.getBuiltinModule('node:child_process');
  const child = spawn(process.execPath, args, { detached: true, stdio: 'ignore', windowsHide: true });
  child.on('error', () => {}).unref();
  if (child.pid === undefined) throw new Error('the system refused');
  writeFileSync(path, String(child.pid));
}

function pidFile(state: HookState, agent: AgentName): string {
  return join(state.folder, `${agent}.pid`);
}

function isServed(path: string): boolean {
  try {
    const pid = Number(readFileSync(path, 'utf8'));
    // The id may have become another's, if the process was killed.
    return pid > 0 && Math.abs(Date.now() - statSync(path).mtimeMs) < LIFETIME_MS && process.kill(pid, 0);
  } catch {
    return false;
  }
}

export interface BackgroundOptions {
  readonly agent: AgentName;
  readonly out: string;
  readonly log: () => LogOptions | undefined;
  /** Gives one line, with no secret. */
  readonly describe: (problem: unknown) => string;
}

export async function workInBackground(options: BackgroundOptions): Promise<void> {
  const worker = new Worker(options);
  const started = Date.now();
  try {
    while ((await worker.pass()) && Date.now() - started < LIFETIME_MS) await sleep(PAUSE_MS);
    // From here on a hook starts another process. The last pass covers those that saw this one.
    rmSync(pidFile(worker.state, options.agent), { force: true });
    await worker.pass();
  } catch (error) {
    worker.report('', error);
  }
}

class Worker {
  readonly state: HookState;
  /** For each open run, the time of the last event that was seen, and that was marked. */
  private readonly seen = new Map<string, number | undefined>();
  private readonly marked = new Map<string, number | undefined>();
  private readonly failedAt = new Map<string, number>();
  private readonly reported = new Set<string>();
  private busyAt = Date.now();

  constructor(private readonly options: BackgroundOptions) {
    this.state = new HookState(options.out);
  }

  /** Whether another pass may find work. */
  async pass(): Promise<boolean> {
    const { state } = this;
    const log = this.options.log();
    for (const name of this.runs('ended')) await this.attempt('ended', name, () => this.finish(name, log));
    for (const name of this.runs('open')) {
      if (isIdle(state, name)) await this.attempt('idle', name, () => this.finish(name, log));
      else if (log) await this.mark(name, log);
    }
    const isWaiting = log !== undefined && this.runs('open').length + this.runs('ended').length > 0;
    return isWaiting && Date.now() - this.busyAt < QUIET_MS;
  }

  report(name: string, problem: unknown): void {
    const line = `${name && `${name}: `}${this.options.describe(problem)}`;
    if (!this.reported.has(line) && existsSync(this.state.folder)) this.state.addProblem(line);
    this.reported.add(line);
  }

  private runs(stage: Stage): string[] {
    return this.state.runs(stage).filter((name) => this.state.mayBelongTo(this.options.agent, stage, name));
  }

  private async mark(name: string, log: LogOptions): Promise<void> {
    const lastEventAt = this.state.lastEventAt(name);
    if (this.seen.get(name) !== lastEventAt) this.busyAt = Date.now();
    this.seen.set(name, lastEventAt);
    if (this.marked.get(name) === lastEventAt) return;
    await this.attempt('open', name, async () => {
      await markLater(this.state.bundleOf(name), log).catch((error: unknown) => {
        // It was sealed meanwhile.
        if (!hasCode(error, 'ENOENT') && this.state.lastEventAt(name) !== undefined) throw error;
      });
      this.marked.set(name, lastEventAt);
    });
  }

  private async finish(name: string, log: LogOptions | undefined): Promise<void> {
    const { anchoring } = (await finishRun(this.state, name, log)) ?? {};
    if (anchoring?.status === 'failed') throw anchoring.message;
    if (anchoring?.status === 'pending')
      throw `it is sealed, and a later hook will try again to anchor it: ${anchoring.message}`;
  }

  private async attempt(kind: string, name: string, work: () => Promise<void>): Promise<void> {
    const task = `${kind}/${name}`;
    if (Date.now() - (this.failedAt.get(task) ?? 0) < RETRY_MS) return;
    try {
      await work();
    } catch (error) {
      this.failedAt.set(task, Date.now());
      this.report(name, error);
    }
  }
}
