// What the types promise, checked for callers that have none.
import { quote } from '#tlog';
import { invalidOption } from './errors.js';
import type { NoteOptions, RunOptions, StepOptions } from './options.js';
import { NESTED_ROLE } from './replay/script.js';
import { isPlainObject } from './values/reflect.js';
import { checkSecrets } from './values/secrets.js';

const OPTIONS: readonly string[] = [
  'out',
  'agent',
  'name',
  'log',
  'marks',
  'policy',
  'approve',
  'labels',
  'secrets',
  'redact',
  'hide',
  'replay',
  'seed',
  'runId',
  'faults',
  'witnessed',
  'provenance',
] satisfies (keyof RunOptions)[];
const MAX_LABEL_BYTES = 2 ** 20;
const STEP_MEMBERS = 'thought, action, calls, final, role and number';

export function checkOptions(options: RunOptions): void {
  if (typeof options?.out !== 'string' || options.out === '')
    throw invalidOption("`out` must be the path of the bundle's folder");
  checkFolderPath(options.out);
  // A misspelled `policy` or `redact` would otherwise fail open.
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown !== undefined)
    throw invalidOption(`there is no option ${quote(unknown)}; there are ${OPTIONS.join(', ')}`);
  const { marks = 'background', runId = 0, log = false, labels = {} } = options;
  if (!['background', 'wait', 'require'].includes(marks))
    throw invalidOption('`marks` must be "background", "wait" or "require"');
  for (const name of ['agent', 'name', 'policy', 'replay'] as const) {
    if (name === 'policy' && options[name] instanceof URL) continue;
    if (options[name] !== undefined && typeof options[name] !== 'string')
      throw invalidOption(`\`${name}\` must be text`);
  }
  if (log !== false && (typeof log !== 'object' || log === null))
    throw invalidOption('`log` must be false, or an object such as { trust, token, url }');
  if (options.hide !== undefined && typeof options.hide !== 'boolean')
    throw invalidOption('`hide` must be true or false');
  if (runId !== runId >>> 0) throw invalidOption('`runId` must be a whole number from 0 to 2^32-1');
  for (const name of ['redact', 'approve'] as const) {
    if (options[name] !== undefined && typeof options[name] !== 'function')
      throw invalidOption(`\`${name}\` must be a function`);
  }
  if (options.secrets !== undefined) checkSecrets(options.secrets);
  if (!isPlainObject(labels) || Object.values(labels).some((value) => typeof value !== 'string'))
    throw invalidOption("`labels` must be an object of strings, such as { ticket: '4711' }");
  if (Object.keys(labels).some((name) => name === '' || /\p{Cc}/u.test(name)))
    throw invalidOption("a label's name must not be empty or hold a control character");
  if (Buffer.byteLength(JSON.stringify(labels)) > MAX_LABEL_BYTES)
    throw invalidOption('`labels` hold more than 1 MiB; record long text with run.note');
}

/** `s3://bucket/run` would otherwise become the local folder `s3:`. One letter is a Windows drive. */
export function checkFolderPath(path: string): void {
  const scheme = /^\s*([a-z][a-z\d+.-]+):\/\//i.exec(path)?.[1];
  if (scheme !== undefined)
    throw invalidOption(
      `a run is recorded into a local folder, and ${scheme}:// starts a URL; give a path, and copy the bundle once it is sealed`,
    );
}

export function checkNote(note: NoteOptions): void {
  if (
    typeof note !== 'object' ||
    note === null ||
    Object.keys(note).some((name) => !['thought', 'action', 'role'].includes(name))
  )
    throw invalidOption('a note is an object with any of thought, action and role');
}

export function checkTool(name: unknown, fn: unknown, options: unknown): void {
  if (typeof name !== 'string' || typeof fn !== 'function')
    throw invalidOption("tool takes a name and a function, as in tool('search', search)");
  // A misspelled `arguments` would record a framework's whole context.
  const isKnown = ([key, value]: [string, unknown]): boolean =>
    key === 'arguments'
      ? value === undefined || typeof value === 'function'
      : ['approve', 'fold', 'mayLeaveApproval'].includes(key);
  if (!isPlainObject(options) || !Object.entries(options).every(isKnown))
    throw invalidOption(
      "a tool's one option is `arguments`: a function from its parameters to what is recorded",
    );
}

/** A wrong type would spoil the whole bundle, and a misspelled member go unrecorded. */
export function checkStep(step: StepOptions): Required<Omit<StepOptions, 'number'>> & StepOptions {
  if (typeof step !== 'object' || step === null)
    throw invalidOption(`a step is an object with any of ${STEP_MEMBERS}`);
  const { thought = '', action = '', role = 'assistant', final = false, number, calls = [], ...rest } = step;
  const [other] = Object.keys(rest);
  if (other !== undefined)
    throw invalidOption(`a step has no member ${quote(other)}; it has ${STEP_MEMBERS}`);
  if (typeof role !== 'string' || NESTED_ROLE.test(role))
    throw invalidOption('a role must be text that does not end in "within call" and a number');
  if (typeof final !== 'boolean') throw invalidOption("a step's `final` must be true or false");
  if (!Array.isArray(calls)) throw invalidOption("a step's `calls` must be a list");
  for (const call of calls) {
    if (typeof call?.name !== 'string' || !('arguments' in call) || typeof call.dispatch !== 'function')
      throw invalidOption('a call needs a `name`, its `arguments`, and a function to `dispatch`');
    const { simulatedLatencyMs: latency = 0 } = call;
    if (!Number.isSafeInteger(latency) || latency < 0)
      throw invalidOption('simulatedLatencyMs must be a whole number, 0 or more');
  }
  return { thought, action, role, final, number, calls };
}
