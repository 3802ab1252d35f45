import { showName } from '#bundle';
import type { Difference } from '#recorder';

/** Completes "the runs first part …". */
export function describePlace(difference: Difference): string {
  const { kind, step, call, tool, event } = difference;
  if (kind === 'setting') return 'in their settings';
  let place = `at step ${step}`;
  if (event !== undefined) place = `at event ${event} (step ${step})`;
  if (tool !== undefined) place += `, call ${call} (${showName(tool)})`;
  return `${place}: ${whatHappened(difference)}`;
}

export function showSides({ path, before, after }: Difference): string[] {
  return [`  ${path}`, `    A  ${before ?? '(nothing)'}`, `    B  ${after ?? '(nothing)'}`];
}

function whatHappened({ kind, path, before, after }: Difference): string {
  const holder = before === null ? 'B' : after === null ? 'A' : undefined;
  const only = holder !== undefined && !/[.[]/.test(path) && `only ${holder}`;
  switch (kind) {
    case 'step':
      if (path === 'is_final') return `only ${before === 'true' ? 'A' : 'B'} calls this step final`;
      if (path === 'role') return 'the role differs';
      return only ? `${only} has this step` : 'the numbering differs';
    case 'event':
      return only ? `${only} has this event` : 'the events differ';
    case 'request':
      if (only) return `${only} makes this call`;
      return path === 'tool' ? 'they call different tools' : 'the arguments differ';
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
