import { rmSync } from 'node:fs';
import type { JsonObject } from '#bundle';
import type { LogOptions } from './anchoring/log-options.js';
import { sealInLog, type Anchoring } from './anchoring/seal-in-log.js';
import { RecorderError } from './errors.js';
import { writeBundle } from './journal/write-bundle.js';
import type { SealOptions, StepOptions, ToolCall } from './options.js';
import { Recording, type RecordingParts } from './recording.js';

const GRACE_MS = 30_000;

type Tool = (...args: never[]) => unknown;

/** The same tools, each now async. */
export type Wrapped<Tools> = {
  [Name in keyof Tools]: Tools[Name] extends (...args: infer Args) => infer Output
    ? (...args: Args) => Promise<Awaited<Output>>
    : never;
};

export type StepResults<Calls extends readonly ToolCall[]> = {
  -readonly [Position in keyof Calls]: PromiseSettledResult<Awaited<ReturnType<Calls[Position]['dispatch']>>>;
};

export interface SealedRun {
  /** The bundle's absolute path. */
  readonly folder: string;
  readonly root: string;
  readonly manifestHash: string;
  readonly calls: number;
  readonly anchoring: Anchoring;
  /** Only for a replay. It is `faithful` if it has the original's root, which also covers thoughts and actions. */
  readonly replay?: { readonly faithful: boolean; readonly issues: readonly JsonObject[] };
}

/** A run that is being recorded. Its methods need no `this`. */
export interface Run {
  /** Its name in the log; undefined if it is not being anchored. */
  readonly name: string | undefined;
  /** Why the log did not take the latest mark, if it did not. */
  readonly logError: Error | undefined;
  /** Each call of a wrapped tool is one step. A lone argument is recorded as it is; an array, none or several as a list. */
  readonly wrap: <Tools extends { [Name in keyof Tools]: Tool }>(tools: Tools) => Wrapped<Tools>;
  /** One call as one step. Rejects with a `RefusedError` or a `ToolError`. */
  readonly call: <Args, Output>(
    name: string,
    args: Args,
    dispatch: (args: Args) => Output,
  ) => Promise<Awaited<Output>>;
  /** One step with any number of calls, whose results are as those of `Promise.allSettled`. */
  readonly step: <const Calls extends readonly ToolCall[] = []>(
    step: StepOptions<Calls>,
  ) => Promise<StepResults<Calls>>;
  /** Writes the bundle and anchors it. Calling it again gives the same result. */
  readonly seal: (options?: SealOptions) => Promise<SealedRun>;
}

export function createRun(parts: RecordingParts, log: LogOptions | undefined): Run {
  const recording = new Recording(parts);
  let sealing: Promise<SealedRun> | undefined;

  const record = async (name: string, args: unknown, dispatch: () => unknown): Promise<unknown> =>
    recording.step({ calls: [{ name, arguments: args, dispatch }] })[0];

  return {
    name: parts.marker?.run,
    get logError() {
      return parts.marker?.trouble;
    },
    wrap: <Tools extends object>(tools: Tools) => {
      const wrapped = toolNames(tools).map((name) => {
        const tool = tools[name as keyof Tools] as (...args: unknown[]) => unknown;
        const call = (...args: unknown[]): Promise<unknown> =>
          record(name, args.length === 1 && !Array.isArray(args[0]) ? args[0] : args, () =>
            tool.apply(tools, args),
          );
        return [name, call];
      });
      return Object.fromEntries(wrapped) as Wrapped<Tools>;
    },
    call: ((name, args, dispatch) => record(name, args, () => dispatch(args))) as Run['call'],
    step: (async (step: StepOptions) => Promise.allSettled(recording.step(step))) as Run['step'],
    seal: async ({ graceMs = GRACE_MS } = {}) => {
      if (recording.isInsideTool) {
        throw new RecorderError(
          'invalid_option',
          'a tool cannot seal its own run, which waits for that tool; seal once it has returned',
        );
      }
      return (sealing ??= recording.close(graceMs).then(() => seal(parts, log)));
    },
  };
}

/** An instance's methods count too. */
function toolNames(tools: object): string[] {
  const names = new Set<string>();
  for (
    let owner = tools;
    owner !== null && owner !== Object.prototype;
    owner = Object.getPrototypeOf(owner) as object
  ) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
      if (typeof value === 'function' && (owner === tools || name !== 'constructor')) names.add(name);
    }
  }
  if (names.size > 0 || Object.keys(tools).length === 0) return [...names];
  throw new RecorderError(
    'invalid_option',
    'wrap takes an object of functions, but this one has none; for tools of another shape use `call`',
  );
}

async function seal(
  { journal, marker, replay }: RecordingParts,
  log: LogOptions | undefined,
): Promise<SealedRun> {
  const { folder, ledger } = journal;
  let written = false;
  try {
    journal.file.requireSound();
    const { root } = ledger.whole;
    const compared = replay?.compare(journal);
    const manifest = await writeBundle(folder, compared ?? journal.heading, ledger);
    written = true;
    const anchoring: Anchoring =
      log && marker ? await sealInLog(log, marker, { folder, root, manifest }) : { status: 'off' };
    const issues = compared?.replay.driftIssues as JsonObject[];
    return {
      folder,
      root,
      manifestHash: manifest,
      calls: ledger.calls,
      anchoring,
      ...(replay && { replay: { faithful: root === replay.root, issues } }),
    };
  } finally {
    await marker?.stop();
    await journal.close(written ? rmSync : undefined);
  }
}
