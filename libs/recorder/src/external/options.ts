// What a front end says to an `ExternalRun`, and what it is told. Values are as `parseWireJson` gives them.
import type { LogOptions } from '../anchoring/log-options.js';
import type { Approver } from '../options.js';
import type { Policy } from '../policy/policy.js';

/** Limits on the memory that the arguments of open calls take, in bytes. Runs that are given one object share it. */
export interface OpenCallMemory {
  /** A run's only open call may take more. */
  readonly perRun: number;
  readonly total: number;
  used: number;
}

/** What each process that holds the run gives anew. */
export interface ExternalSettings {
  readonly log?: LogOptions;
  /** As for `startRun`. With `later` this process never asks the log: `markLater` and `finishSeal` do. */
  readonly marks?: 'background' | 'wait' | 'require' | 'later';
  readonly policy?: Policy;
  /** Who decides an `ask`. With `agent`, the verdict is `ask` and the agent asks its user. With none, the call is blocked. */
  readonly approve?: Approver | 'agent';
  readonly memory?: OpenCallMemory;
  /**
   * `close` leaves a summary beside the journal, and `open` reads only that if the journal is as it was left. Such a run
   * knows the keys of its open calls and the latest 64 others, and cannot be sealed. Only with `marks: 'later'`.
   */
  readonly usesSummary?: boolean;
}

export interface ExternalStart extends ExternalSettings {
  /** The bundle's folder, new or empty. */
  readonly out: string;
  /** Its name in the log. */
  readonly name: string;
  readonly agent?: string;
  readonly labels?: Readonly<Record<string, string>>;
  /** Its calls are all reported after the fact. The root says so. */
  readonly observed?: boolean;
  /** As for `startRun`. It holds for as long as the run does. */
  readonly hide?: boolean;
}

export interface Keyed {
  /** A repeat with this key adds nothing and gets the first answer, also after a crash. With other content it is refused. */
  readonly key?: string;
}

export interface ExternalRequest extends Keyed {
  readonly tool: string;
  readonly arguments: unknown;
  /** The agent's own name for the call. It is kept in run_details.json. */
  readonly id?: string;
}

export type Outcome = { readonly output: unknown } | { readonly error: unknown };

/** A call that has run already, so the policy has no say. Times are in milliseconds since 1970. */
export interface ObservedCall extends ExternalRequest {
  readonly outcome: Outcome;
  /** Default: `assistant` in an observed run, and `observed` in any other. */
  readonly role?: string;
  readonly started?: number;
  readonly ended?: number;
}

export interface Decision {
  readonly call: number;
  readonly verdict: 'allow' | 'block' | 'phantom' | 'ask';
  readonly reason?: string;
  readonly ruleId?: string;
  /** The key is that of a call that was let through earlier, and has ended. */
  readonly answered?: true;
}

export interface ExternalSeal {
  readonly folder: string;
  readonly root: string;
  readonly calls: number;
  readonly anchoring:
    | { readonly status: 'off' }
    | { readonly status: 'anchored'; readonly receiptPath: string }
    /** `finishSeal` may succeed later. */
    | { readonly status: 'pending'; readonly message: string }
    /** A person must look at it. */
    | { readonly status: 'failed'; readonly message: string; readonly isNameTaken: boolean };
}
