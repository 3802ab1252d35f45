// Records an event into DIR, with no daemon: find the conversation's run, take its lock, add the event, let go.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { RECEIPT_EXTENSION } from '#anchor';
import { JOURNAL_FILE } from '#bundle';
import { ExternalRun, prefixedRunName, type ExternalSettings, type LogOptions, type Policy } from '#recorder';
import { hasCode } from '#service/reason';
import type { AgentName, RecordedEvent } from '../event.js';
import type { Deadline, Destination } from '../hook.js';
import { conversationKey, runLabels, runName } from '../names.js';
import {
  nextRunNotice,
  recordEvent,
  requireHiding,
  whyRunMustEnd,
  type Recorded,
  type StepEvent,
} from '../record-event.js';
import { startBackground } from './background.js';
import { inTurn } from './queue.js';
import { hasRunsToFinish, sealRun } from './sealing.js';
import { HookState } from './state.js';

/** The end event may have 1.5 s, and no timer can interrupt the writing of a bundle. A longer run is sealed in the background. */
const MAX_JOURNAL_BYTES_TO_SEAL = 2 ** 20;

export interface ReadPolicy {
  readonly policy?: Policy;
  readonly warnings: readonly string[];
}

export interface FolderOptions {
  readonly agent: AgentName;
  readonly out: string;
  readonly runPrefix?: string;
  readonly hide?: boolean;
  /** Asked only to start or seal a run, since checking a trust file's keys is slow. */
  readonly log: () => LogOptions | undefined;
  /** As in the hook's command. It tells apart two hooks of one agent, such as a user's and a project's. */
  readonly policyPath?: string;
  readonly policy: () => Promise<ReadPolicy>;
  /** Node's arguments for a process that calls `workInBackground`. */
  readonly background: readonly string[];
}

export function folderDestination(options: FolderOptions): Destination {
  return (event, deadline) => new Conversation(options, event, deadline).record(event);
}

class Conversation {
  private readonly state: HookState;
  private readonly key: string;
  private readonly notices: string[] = [];
  /** Why this hook ended the run before. */
  private cause?: string;

  constructor(
    private readonly options: FolderOptions,
    { conversation }: RecordedEvent,
    private readonly deadline: Deadline,
  ) {
    this.state = new HookState(options.out);
    this.key = conversationKey(options.agent, conversation);
  }

  async record(event: RecordedEvent): Promise<Recorded> {
    if (event.kind === 'end') return this.end();
    const { name, verdict } = await this.add(event, await this.policyFor(event));
    const isBetweenTurns = event.kind === 'note' || this.cause !== undefined;
    if (
      this.state.run('open', name)?.isAnchored ||
      (isBetweenTurns && hasRunsToFinish(this.state, this.options.agent))
    )
      this.startBackground();
    if (event.kind === 'note' && this.state.takeUnseenProblems())
      this.notices.push(`marking, sealing or anchoring a run has failed; see ${this.state.problemsPath}`);
    return { verdict, notice: this.notices.join('; ') || undefined };
  }

  /** What has happened already is worth recording even while the policy is broken. */
  private async policyFor(event: StepEvent): Promise<ReadPolicy> {
    try {
      return await this.options.policy();
    } catch (error) {
      const run = event.kind === 'request' ? undefined : await this.openRun({ marks: 'later' });
      try {
        if (run && (run.held.isHidden || !this.options.hide)) await recordEvent(run.held, event);
      } finally {
        await run?.held.close();
      }
      throw error;
    }
  }

  private async add(
    event: StepEvent,
    { policy, warnings }: ReadPolicy,
  ): Promise<Recorded & { name: string }> {
    const approve = event.kind === 'request' && event.canAsk ? 'agent' : undefined;
    const settings: ExternalSettings = { policy, approve, marks: 'later', usesSummary: true };
    for (;;) {
      const run = (await this.openRun(settings)) ?? (await this.startRun(event, settings));
      if (run === undefined) continue;
      if (run.isNew) this.notices.push(...warnings);
      try {
        requireHiding(run.held, this.options.hide);
        return { name: run.name, verdict: explained(await recordEvent(run.held, event)) };
      } catch (error) {
        this.cause = whyRunMustEnd(error);
        if (this.cause === undefined || run.isNew) throw error;
        this.state.end(run.name);
      } finally {
        await run.held.close();
        this.state.touch(run.name);
      }
    }
  }

  private latestNames(): Map<string, string> {
    return new Map(this.state.latestRun(this.key)?.byPolicy);
  }

  private openName(): string | undefined {
    const name = this.latestNames().get(this.options.policyPath ?? '');
    return name !== undefined && this.state.lastEventAt(name) !== undefined ? name : undefined;
  }

  private async openRun(settings: ExternalSettings): Promise<HeldRun | undefined> {
    const name = this.openName();
    if (name === undefined) return undefined;
    const folder = this.state.bundleOf(name);
    this.deadline.waitFor(`another process to let go of ${folder}`);
    try {
      return { name, held: await inTurn(() => ExternalRun.open(folder, settings)) };
    } catch (error) {
      if (hasCode(error, 'damaged_journal', 'empty_journal'))
        (error as Error).message += '. To go on in a new run, run this hook yourself with --seal';
      if (!hasCode(error, 'run_sealed', 'no_journal')) throw error;
      this.cause = `${folder} was sealed or removed`;
      this.state.end(name);
      return undefined;
    }
  }

  /** Undefined if another hook has started it meanwhile. */
  private async startRun(event: StepEvent, settings: ExternalSettings): Promise<HeldRun | undefined> {
    const { state, key, options } = this;
    const log = options.log();
    this.deadline.waitFor(`another process to let go of ${state.folder}`);
    const lock = await inTurn(async () => (this.openName() === undefined ? state.lock('names') : undefined));
    try {
      if (lock === undefined || this.openName() !== undefined) return undefined;
      const latest = state.latestRun(key);
      const [names, policyPath] = [new Map(latest?.byPolicy), options.policyPath ?? ''];
      const previous = names.get(policyPath) ?? latest?.name;
      const isBeside = previous !== undefined && state.lastEventAt(previous) !== undefined;
      const { name, number } = this.freeName(event.conversation, (latest?.number ?? 0) + 1);
      const out = state.bundleOf(name);
      // In this order, a hook that is killed leaves a name that the next one knows for its own.
      state.open(name, { agent: options.agent, conversation: key, isAnchored: log !== undefined });
      const held = await ExternalRun.open(out, settings).catch((error: unknown) => {
        if (!hasCode(error, 'no_journal', 'empty_journal')) throw error;
        return ExternalRun.start({
          ...settings,
          log,
          out,
          name: options.runPrefix === undefined ? name : prefixedRunName(options.runPrefix, name),
          agent: options.agent,
          hide: options.hide,
          labels: runLabels(event, { previous: isBeside ? undefined : previous, hide: options.hide }),
        });
      });
      state.setLatestRun(key, { name, number, byPolicy: [...names.set(policyPath, name)] });
      const cause = this.cause ?? `the run ${previous} has ${isBeside ? 'another policy' : 'ended'}`;
      if (previous && settings.policy) this.notices.push(nextRunNotice(cause, name));
      return { name, held, isNew: true };
    } finally {
      await lock?.release();
    }
  }

  private freeName(conversation: string, first: number): { name: string; number: number } {
    const { state } = this;
    const used = [...readdirSync(state.out), ...state.runs('open'), ...state.runs('ended')];
    const taken = new Set(used.map((name) => name.toLowerCase()));
    for (let number = first; ; number++) {
      const name = runName(conversation, number);
      const isFree = ![name, name + RECEIPT_EXTENSION].some((entry) => taken.has(entry.toLowerCase()));
      if (isFree || state.run('open', name)?.conversation === this.key) return { name, number };
    }
  }

  private async end(): Promise<Recorded> {
    const { state } = this;
    const name = this.openName();
    // All of them, since a hook that was taken out of the settings gets no end event.
    for (const each of this.latestNames().values()) state.end(each);
    const log = this.options.log();
    const journal = name && statSync(join(state.bundleOf(name), JOURNAL_FILE), { throwIfNoEntry: false });
    const isShort = journal && journal.size <= MAX_JOURNAL_BYTES_TO_SEAL;
    // First, since the agent may kill this process at any moment.
    if (hasRunsToFinish(state, this.options.agent)) this.startBackground();
    if (isShort) {
      this.deadline.release();
      await sealRun(state, name, log);
    }
    return {};
  }

  /** The event is recorded by now, so this is no reason to refuse a call. */
  private startBackground(): void {
    try {
      startBackground(this.state, this.options.agent, this.options.background);
    } catch (error) {
      this.notices.push(`cannot start the process that marks and seals runs: ${(error as Error).message}`);
    }
  }
}

/** The recorder's reason speaks of an approver, which here is the agent's user. */
function explained(verdict: Recorded['verdict']): Recorded['verdict'] {
  if (!verdict?.reason?.endsWith('(there is no approver)')) return verdict;
  return {
    ...verdict,
    reason: `${verdict.reason}; a hook cannot make this agent, in this mode, ask its user`,
  };
}

interface HeldRun {
  readonly name: string;
  readonly held: ExternalRun;
  readonly isNew?: true;
}
