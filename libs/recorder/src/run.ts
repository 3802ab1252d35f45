import { rmSync } from 'node:fs';
import type { JsonObject } from '#bundle';
import { credentialOf, type LogOptions } from './anchoring/log-options.js';
import { sealInLog } from './anchoring/seal-in-log.js';
import type { UnverifiedError } from './anchoring/unverified.js';
import { invalidOption } from './errors.js';
import { writeBundle } from './journal/write-bundle.js';
import type { StepOptions, ToolCall } from './options.js';
import { Recording, type RecordingParts } from './recording.js';
import type { Anchoring, Run, SealedRun, Wrapped } from './run-types.js';

const GRACE_MS = 30_000;
const WRAP_USAGE =
  'wrap takes an object of functions, as in wrap({ search }); for tools of another shape use `call`';

export function createRun(parts: RecordingParts, log: LogOptions | undefined): Run {
  const recording = new Recording(parts);
  let sealing: Promise<SealedRun> | undefined;

  const record = async (name: string, args: unknown, dispatch: ToolCall['dispatch']): Promise<unknown> =>
    recording.step({ calls: [{ name, arguments: args, dispatch }] })[0];

  return {
    name: parts.marker?.run,
    get logError() {
      return parts.marker?.lastError;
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
    call: record as Run['call'],
    step: (async (step: StepOptions) => Promise.allSettled(recording.step(step))) as Run['step'],
    seal: async ({ graceMs = GRACE_MS } = {}) => {
      if (typeof graceMs !== 'number' || !(graceMs >= 0))
        throw invalidOption('`graceMs` must be a number, 0 or more');
      if (recording.isInsideTool)
        throw invalidOption(
          'a tool cannot seal its own run, which waits for that tool; seal once it has returned',
        );
      return (sealing ??= recording.close(graceMs).then(() => seal(parts, log)));
    },
  };
}

/** An instance's methods count too. */
function toolNames(tools: object): string[] {
  // The methods of a string, a function, a list or a Map are not what was meant.
  if (typeof tools !== 'object' || tools === null || Symbol.iterator in tools)
    throw invalidOption(WRAP_USAGE);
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
  throw invalidOption(WRAP_USAGE);
}

async function seal(
  { journal, marker, replay }: RecordingParts,
  log: LogOptions | undefined,
): Promise<SealedRun> {
  const { folder, eventIndex } = journal;
  let keepsJournal = true;
  try {
    journal.file.checkUnchanged();
    const { root } = eventIndex.whole;
    const compared = replay?.compare(journal);
    const bundle = await writeBundle(
      folder,
      compared ?? journal.heading,
      eventIndex,
      log && credentialOf(log),
    );
    const anchoring: Anchoring =
      log && marker ? await sealInLog(log, marker, bundle, eventIndex) : { status: 'off' };
    keepsJournal =
      anchoring.status === 'failed' && (anchoring.error as UnverifiedError).code === 'bundle_changed';
    const issues = compared?.replay.driftIssues as JsonObject[];
    return {
      folder,
      root,
      manifestHash: bundle.manifest,
      calls: eventIndex.calls,
      anchoring,
      ...(replay && { replay: { faithful: root === replay.root, issues } }),
    };
  } finally {
    await marker?.stop();
    await journal.close(keepsJournal ? undefined : rmSync);
  }
}
