import { ExitStatus } from '../output/failure.js';
import { count, finish, type OutputOptions } from '../output/print.js';
import { compareBundles, type ComparedRun, type Drift } from './compare-bundles.js';
import { describePlace, showSides } from './wording.js';

export async function drift(pathOfA: string, pathOfB: string, options: OutputOptions): Promise<void> {
  const found = await compareBundles(pathOfA, pathOfB);
  const failure = failureOf(found);
  const lines = [...describeRun('A', found.a), ...describeRun('B', found.b), '', ...report(found)];
  finish({ exitStatus: failure && ExitStatus.checkFailed, json: { ...failure, ...found }, lines }, options);
}

function failureOf({ drifted, a, b, settings, first }: Drift): { code: string; message: string } | undefined {
  const damaged = [a, b].find(({ intact }) => !intact);
  if (damaged)
    return {
      code: 'bundle_not_intact',
      message: `${damaged.bundle} fails its own checks: ${damaged.problem}`,
    };
  if (!drifted) return undefined;
  return { code: 'drifted', message: `the runs first part ${describePlace(settings[0] ?? first!)}` };
}

function describeRun(letter: string, { bundle, events, root, problem }: ComparedRun): string[] {
  return [
    `${letter}  ${bundle} (${count(events, 'event')}, root ${root.slice(0, 16)}…)`,
    ...(problem === undefined ? [] : [`   FAILS ITS OWN CHECKS: ${problem}`]),
  ];
}

function report({ drifted, settings, first, firstInCalls, counts }: Drift): string[] {
  if (!drifted) return ['No drift: they have one root, so they are the same run.'];
  const lines: string[] = [];
  if (settings.length > 0)
    lines.push('The runs first part in their settings.', ...settings.flatMap(showSides), '');
  if (first === undefined) return [...lines, 'All that happened in them is the same.'];
  const subject = settings.length > 0 ? 'Past those, they' : 'The runs';
  lines.push(`${subject} first part ${describePlace(first)}.`, ...showSides(first), '');
  if (firstInCalls !== undefined && firstInCalls !== first) {
    lines.push(`Their calls first part ${describePlace(firstInCalls)}.`, ...showSides(firstInCalls), '');
  }
  const tally = Object.entries(counts).map(([kind, amount]) => count(amount, kind));
  return [...lines, `In all, they differ in ${new Intl.ListFormat('en-GB').format(tally)}.`];
}
