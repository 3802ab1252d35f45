import { showName } from '#bundle';
import { compareBundles, type ComparedRun, type Difference, type Drift } from '#recorder';
import { ExitStatus, type Failure } from '../output/failure.js';
import { count, finish, type OutputOptions } from '../output/print.js';

export async function drift(pathOfA: string, pathOfB: string, options: OutputOptions): Promise<void> {
  const found = await compareBundles(pathOfA, pathOfB);
  const { exitStatus, ...failure } = failureOf(found) ?? {};
  const lines = [...describeRun('A', found.a), ...describeRun('B', found.b), '', ...report(found)];
  finish({ exitStatus, json: { ...failure, ...found }, lines }, options);
}

function failureOf({ drifted, a, b, withheld, settings, first }: Drift): Failure | undefined {
  const exitStatus = ExitStatus.checkFailed;
  const damaged = [a, b].find(({ intact }) => !intact);
  if (damaged)
    return {
      code: 'bundle_not_intact',
      message: `${damaged.bundle} fails its own checks: ${damaged.problem}`,
      exitStatus,
    };
  if (drifted === null) {
    const message = `cannot tell whether the runs differ, since ${areWithheld(withheld!)}`;
    return { code: 'drift_undecided', message, exitStatus: ExitStatus.couldNotTell };
  }
  if (!drifted) return undefined;
  return {
    code: 'drifted',
    message: `the runs first differ ${describeDifference(settings[0] ?? first!)}`,
    exitStatus,
  };
}

const areWithheld = (values: number): string =>
  `${count(values, 'hidden value')} ${values === 1 ? 'is' : 'are'} withheld or erased`;

function describeRun(letter: string, { bundle, events, root, problem }: ComparedRun): string[] {
  return [
    `${letter}  ${bundle} (${count(events, 'event')}, root ${root.slice(0, 16)}…)`,
    ...(problem === undefined ? [] : [`   FAILS ITS OWN CHECKS: ${problem}`]),
  ];
}

function report(found: Drift): string[] {
  const { drifted, withheld, a, b } = found;
  if (drifted === null)
    return [`Cannot tell: ${areWithheld(withheld!)}. The runs do not differ in what can be compared.`];
  if (drifted) {
    const more = withheld ? [`They may differ in more, since ${areWithheld(withheld)}.`] : [];
    return [...differences(found), ...more];
  }
  const same =
    a.root === b.root
      ? 'No drift: they have one root, so they are the same run.'
      : 'No drift: they have the same values, and their roots differ only through hiding.';
  return [withheld ? `${same} ${areWithheld(withheld)}; only their commitments were compared.` : same];
}

function differences({ settings, first, firstInCalls, counts, aligned, withheld }: Drift): string[] {
  const lines: string[] = [];
  if (settings.length > 0)
    lines.push('The runs first differ in their settings.', ...settings.flatMap(showSides), '');
  if (first === undefined)
    return [...lines, `All that happened in them is the same${withheld ? ', as far as can be seen' : ''}.`];
  const subject = settings.length > 0 ? 'Past those, they' : 'The runs';
  lines.push(`${subject} first differ ${describeDifference(first)}.`, ...showSides(first), '');
  if (firstInCalls !== undefined && firstInCalls !== first) {
    lines.push(
      `Their calls first differ ${describeDifference(firstInCalls)}.`,
      ...showSides(firstInCalls),
      '',
    );
  }
  const tally = Object.entries(counts).map(([kind, amount]) =>
    count(amount, kind === 'order' ? 'ordering' : kind),
  );
  lines.push(`In all, they differ in ${new Intl.ListFormat('en-GB').format(tally)}.`);
  return aligned
    ? lines
    : [...lines, 'They are too unlike to align in full, so these counts may be too high.'];
}

/** Completes "the runs first differ …". */
export function describeDifference(difference: Difference): string {
  const { kind, step, call, tool, event } = difference;
  if (kind === 'setting') return 'in their settings';
  let where = `at step ${step}`;
  if (event !== undefined) where = `at event ${event} (step ${step})`;
  if (tool !== undefined) where += `, call ${call} (${showName(tool)})`;
  return `${where}: ${whatHappened(difference)}`;
}

export function showSides({ path, before, after }: Difference): string[] {
  return [`  ${path}`, `    A  ${before ?? '(nothing)'}`, `    B  ${after ?? '(nothing)'}`];
}

function whatHappened({ kind, path, before, after }: Difference): string {
  const side = before === null ? 'B' : after === null ? 'A' : undefined;
  const only = side !== undefined && !/[.[]/.test(path) && `only ${side}`;
  switch (kind) {
    case 'step':
      if (path === 'is_final') return `only ${before === 'true' ? 'A' : 'B'} calls this step final`;
      if (path === 'role') return 'the role differs';
      if (path === 'events') return 'the steps differ';
      return only ? `${only} has this step` : 'the numbering differs';
    case 'event':
      return only ? `${only} has this event` : 'the events differ';
    case 'request':
      if (only) return `${only} makes this call`;
      return path === 'tool' ? 'they call different tools' : 'the arguments differ';
    case 'order':
      if (path === 'position') return 'it comes at another place';
      if (path === 'timing') return 'only the timing of their calls differs';
      return `parallel calls ${path} in another order`;
    case 'approval':
      return only ? `${only} has a decision on the call` : 'the approval differs';
    case 'refusal':
      return only ? `${only} had the call refused` : 'the call was refused in different ways';
    case 'fault':
      return only ? `${only} had a fault injected` : 'different faults were injected';
    case 'outcome':
      return only ? `${only} saw the call fail` : 'the tool answered differently';
    default:
      return `the ${kind} differs`;
  }
}
