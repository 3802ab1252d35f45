import type { Provenance, Witnessed } from '#bundle';
import type { LogOptions } from './anchoring/log-options.js';
import type { FaultOptions } from './faults/faults.js';

export interface RunOptions {
  /** The bundle's folder. It must be new or empty. */
  readonly out: string;
  /** For the manifest. Default `agent`, or the replayed bundle's. */
  readonly agent?: string;
  /** The run's name in the log: public for ever, and usable once. Default: `run/` and a random UUID. */
  readonly name?: string;
  /** Default: what the HOLDFAST_* variables give, if they hold a credential. `false` anchors nothing. */
  readonly log?: LogOptions | false;
  /**
   * `wait` delays each tool until the log has its request, but not while the log is unreachable.
   * `require` refuses the call then. Default `background`.
   */
  readonly marks?: 'background' | 'wait' | 'require';
  /** The path of a policy file. */
  readonly policy?: string | URL;
  /** Decides the calls for which the policy says `ask`. Without it, they are blocked. */
  readonly approve?: Approver;
  /** To find the run by. They lie outside the root, and under the manifest. */
  readonly labels?: Readonly<Record<string, string>>;
  /** Each is replaced wherever it would be written. */
  readonly secrets?: readonly string[];
  readonly redact?: Redactor;
  /** Stores a commitment in place of each value, and the values in a file of their own, to be disclosed or erased later. */
  readonly hide?: boolean;
  /** The path of a bundle that answers the calls in place of the tools. */
  readonly replay?: string;
  /** With `runId`, it fixes which calls get a fault. Both default to 0. */
  readonly seed?: number | bigint;
  readonly runId?: number;
  readonly faults?: FaultOptions;
  /** Further members of meta.json: those that the root covers, and those that it does not. */
  readonly witnessed?: Partial<
    Omit<Witnessed, 'schema_version' | 'seed' | 'chaos_profile' | 'policy_digest'>
  >;
  readonly provenance?: Partial<Provenance>;
}

/** Those that only a start can set are taken from the journal, so one object can serve for both. */
export type ResumeOptions = Partial<RunOptions>;

export type Approver = (request: ApprovalRequest) => ApprovalDecision | PromiseLike<ApprovalDecision>;

export interface ApprovalRequest {
  /** As the agent spelled it. */
  readonly tool: string;
  /** A copy of what the tool would get, before any redaction. */
  // oxlint-disable-next-line typescript/no-explicit-any -- the approver knows its tools
  readonly arguments: any;
  readonly ruleId: string;
  readonly reason: string;
  /** Is aborted if the run ends first. */
  readonly signal: AbortSignal;
}

export interface ApprovalDecision {
  readonly approved: boolean;
  /** Who decided. The recorder takes the approver's word for it. */
  readonly by: string;
  readonly note?: string;
}

export interface ToolOptions<Params extends unknown[]> {
  /** Picks what is recorded, and what the policy judges. It may be called more than once. */
  readonly arguments?: (...params: Params) => unknown;
}

export type NoteOptions = Pick<StepOptions, 'thought' | 'action' | 'role'>;

/** Returns what to record in place of `value`, which it must not change: the tool and the agent still get that. */
export type Redactor = (value: unknown, place: RedactedPlace) => unknown;

export interface RedactedPlace {
  /** The last three are text, and must stay so. */
  readonly part: 'arguments' | 'output' | 'error' | 'thought' | 'action';
  /** As the agent spelled it; absent for a thought or an action. */
  readonly tool?: string;
}

export interface ToolCall<Output = unknown> {
  readonly name: string;
  readonly arguments: unknown;
  /** Runs the tool, and is given `arguments`. It is never called for a refusal, nor on replay. */
  // oxlint-disable-next-line typescript/no-explicit-any -- any tool must fit, with its parameter annotated or not
  readonly dispatch: (args: any) => Output;
  /** Recorded with the outcome, outside the root. */
  readonly simulatedLatencyMs?: number;
}

export interface StepOptions<Calls extends readonly ToolCall[] = readonly ToolCall[]> {
  readonly thought?: string;
  readonly action?: string;
  /** They run in parallel. */
  readonly calls?: Calls;
  readonly final?: boolean;
  /** Default `assistant`. */
  readonly role?: string;
  /** Default: one more than the step before, from 0. */
  readonly number?: number;
}

export interface SealOptions {
  /** How long open calls may still take, before they are recorded as timed out. Default 30 s. */
  readonly graceMs?: number;
}
