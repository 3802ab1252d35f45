// What passes between the page and its worker.
import type { Verdict } from '#verify';
import type { EventPage, EventQuery } from './events.js';

/** As the user typed them; empty for no demand. */
export interface DemandFields {
  readonly recorder: string;
  readonly run: string;
  readonly origin: string;
  /** Several are parted by spaces or commas. */
  readonly recorderKey: string;
  readonly before: string;
  readonly rootOnly: boolean;
  readonly offline: boolean;
}

export interface ReachableLog {
  readonly url: string;
  /** Absent if the log could not be asked for it. */
  readonly origin?: string;
}

export interface Job {
  readonly files: ReadonlyMap<string, File>;
  readonly receipt?: File;
  readonly trust: readonly { readonly text: string; readonly name?: string }[];
  readonly demands: DemandFields;
  readonly log?: ReachableLog;
}

export interface Report {
  readonly verdict: Verdict;
  /** Each request that was made, relative to the log's URL. */
  readonly sent: readonly string[];
}

export type Question = { readonly job: Job } | { readonly events: EventQuery };
export type Answer = { readonly id: number } & ({ value: Report | EventPage } | { error: string });
