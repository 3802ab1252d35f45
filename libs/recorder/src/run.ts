import type { JsonObject } from '#bundle';
import { recordStep } from './calls/step.js';
import { listArguments, standInFor, type OwnToolOptions } from './calls/tool.js';
import { checkNote, checkTool } from './check-options.js';
import { invalidOption, RecorderError } from './errors.js';
import { Fetcher } from './fetch/fetcher.js';
import type { SealOptions, StepOptions, ToolCall } from './options.js';
import { Recording, type RecordingParts } from './recording.js';
import type { Run, SealedRun, Wrapped } from './run-types.js';
import { seal, suspend } from './seal.js';

const GRACE_MS = 30_000;
const WRAP_USAGE =
  'wrap takes an object of functions, as in wrap({ search }); for tools of another shape use `call`';

/** What the package's own front ends may do besides. */
export interface OwnRun extends Run {
  readonly tool: <Fn extends (...params: never[]) => unknown>(
    name: string,
    fn: Fn,
    options?: OwnToolOptions,
  ) => Fn;
  readonly isHidden: boolean;
  readonly describeServer: (facts: JsonObject) => void;
}

export function createRun(parts: RecordingParts): OwnRun {
  const recording = new Recording(parts);
  const { journal, capturer, marker } = parts;
  const fetcher = new Fetcher(recording);
  let sealing: Promise<SealedRun> | undefined;
  let suspending: Promise<void> | undefined;

  const record = async (name: string, args: unknown, dispatch: ToolCall['dispatch']): Promise<unknown> => {
    const results = recordStep(recording, { calls: [{ name, arguments: args, dispatch }] });
    return (Array.isArray(results) ? results : await results)[0];
  };
  const checkEnd = (verb: string, { graceMs = GRACE_MS }: SealOptions, other: unknown): number => {
    if (typeof graceMs !== 'number' || !(graceMs >= 0))
      throw invalidOption('`graceMs` must be a number, 0 or more');
    if (recording.openCalls.parent() !== undefined)
      throw invalidOption(
        `a tool cannot ${verb} its own run, which waits for that tool; ${verb} once it has returned`,
      );
    if (other === undefined) return graceMs;
    const state = sealing ? 'sealed' : 'suspended; seal the run that resumeRun gives';
    throw new RecorderError('run_sealed', `cannot ${verb} the run, since it is ${state}`);
  };

  return {
    name: marker?.run,
    isHidden: journal.hiding !== undefined,
    get logError() {
      return marker?.lastError;
    },
    tool: (name, fn, options = {}) => {
      checkTool(name, fn, options);
      return standInFor(recording, name, fn as () => unknown, options) as unknown as typeof fn;
    },
    fetch: fetcher.fetch,
    note: (note) => {
      checkNote(note);
      // Only in a replay can it have to wait for its turn. If it cannot be written then, the root shows that.
      void Promise.resolve(recordStep(recording, note)).catch(() => {});
    },
    wrap: <Tools extends object>(tools: Tools) => {
      const wrapped = toolNames(tools).map((name) => {
        const tool = tools[name as keyof Tools] as (...args: unknown[]) => unknown;
        const call = (...args: unknown[]): Promise<unknown> =>
          record(name, listArguments(...args), () => tool.apply(tools, args));
        return [name, call];
      });
      return Object.fromEntries(wrapped) as Wrapped<Tools>;
    },
    call: record as Run['call'],
    step: (async (step: StepOptions) => {
      const results = recordStep(recording, step);
      return Promise.allSettled(Array.isArray(results) ? results : await results);
    }) as Run['step'],
    describeServer: (facts) => {
      if ((sealing ?? suspending) === undefined)
        journal.note({ mcp_server: capturer.store(facts, 'output') as JsonObject });
    },
    suspend: async (options = {}) => {
      const graceMs = checkEnd('suspend', options, sealing);
      return (suspending ??= fetcher.endUnreadDuring(suspend(recording, graceMs)));
    },
    seal: async (options = {}) => {
      const graceMs = checkEnd('seal', options, suspending);
      return (sealing ??= fetcher.endUnreadDuring(seal(recording, graceMs)));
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
    owner !== null && !isObjectPrototype(owner);
    owner = Object.getPrototypeOf(owner) as object
  ) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) {
      if (typeof value === 'function' && (owner === tools || name !== 'constructor')) names.add(name);
    }
  }
  if (names.size > 0 || Object.keys(tools).length === 0) return [...names];
  throw invalidOption(WRAP_USAGE);
}

/** Of any realm, such as a test runner's. */
function isObjectPrototype(object: object): boolean {
  return Object.getPrototypeOf(object) === null && Object.hasOwn(object, 'isPrototypeOf');
}
