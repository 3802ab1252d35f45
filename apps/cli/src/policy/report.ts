import { showName } from '#bundle';
import type { CheckedCall, Policy, PolicyCheck } from '#recorder';
import { quote } from '#tlog';
import type { Failure } from '../output/failure.js';
import { but, count } from '../output/print.js';

export interface Result {
  readonly bundle: string;
  /** Absent if the bundle could not be used. */
  readonly found?: PolicyCheck;
  readonly failure?: Failure;
}

const TREATMENTS: Readonly<Record<CheckedCall['recorded']['treatment'], string>> = {
  ran: 'it ran, with no approval',
  approved: 'it was asked about, and approved',
  denied: 'it was asked about, and denied',
  overridden: 'it was denied, and yet it ran',
  blocked: 'it was blocked',
  phantom: 'it was a phantom',
  stopped: 'it was blocked, but not by a policy',
  interrupted: 'the run ended while it was open, so its tool may or may not have started',
};

const VERDICTS = { block: 'block it', phantom: 'make it a phantom', ask: 'ask' };

export function policyReport(file: string, policy: Policy, warnings: readonly string[]): string[] {
  return [
    `${file} compiles${but(warnings.length > 0 ? [`has ${count(warnings.length, 'warning')}`] : [])}.`,
    `  version ${policy.version}, ${count(policy.rules.length, 'rule')}, ${policy.default} by default`,
    `  digest ${policy.digest}`,
  ];
}

export function bundlesReport(
  results: readonly Result[],
  passedOver: readonly string[],
  erasures: number,
): string[] {
  return [
    firstLine(results, passedOver),
    ...(erasures > 0 ? [`Passed over ${count(erasures, 'erasure')}, which no agent made.`] : []),
    ...results.flatMap((result) => ['', ...describeBundle(result)]),
  ];
}

function firstLine(results: readonly Result[], passedOver: readonly string[]): string {
  const checks = results.flatMap(({ found }) => found ?? []);
  const total = (amount: (check: PolicyCheck) => number): number =>
    checks.reduce((sum, check) => sum + amount(check), 0);
  const calls = count(
    total((check) => check.calls),
    'call',
  );
  const differences = total((check) => check.differences.length);
  const undecided = total((check) => check.undecided.length);
  const unusable = results.length - checks.length;
  const faults = [
    unusable > 0 && `${count(unusable, 'bundle')} could not be used.`,
    differences > 0 && `The policy judges ${differences} of ${calls} otherwise than was recorded.`,
    undecided > 0 && `Could not tell for ${undecided} of ${calls}.`,
  ].filter(Boolean);
  const unchecked = [
    'no bundle was checked against a log',
    ...(passedOver.length > 0 ? [`it passed over ${count(passedOver.length, 'path')}`] : []),
  ];
  if (faults.length === 0) return `The policy judges ${calls} as recorded${but(unchecked)}.`;
  return `${faults.join(' ')} N${unchecked.join(', and ').slice(1)}.`;
}

function describeBundle({ bundle, found, failure }: Result): string[] {
  if (!found) return [`${bundle}: ${failure!.message}`];
  const { calls, differences, undecided } = found;
  const listed = [
    ...differences.map((call) => ({ call, label: 'differs' })),
    ...undecided.map((call) => ({ call, label: 'cannot tell' })),
  ].sort((a, b) => a.call.call - b.call.call);
  return [
    `${bundle}: ${count(calls, 'call')}, recorded under ${whichPolicy(found)}`,
    ...listed.flatMap(({ call, label }) => [
      `  call ${call.call} (${showName(call.tool)}), step ${call.step}: ${label}`,
      `    recorded: ${TREATMENTS[call.recorded.treatment]}${byRule(call.recorded.ruleId)}`,
      `    policy:   ${describeJudgement(call)}`,
    ]),
  ];
}

function whichPolicy({ samePolicy, policyDigest }: PolicyCheck): string {
  if (policyDigest === undefined) return 'no policy';
  return samePolicy ? 'this policy' : `another policy (digest ${policyDigest.slice(0, 16)}…)`;
}

function describeJudgement({ judged }: CheckedCall): string {
  if (!judged) return 'it needs a value that is not in the bundle';
  if (judged.verdict === 'allow') return 'it would allow it';
  return `it would ${VERDICTS[judged.verdict]}${byRule(judged.ruleId)}: ${judged.reason}`;
}

const byRule = (id: string | undefined): string => (id === undefined ? '' : ` (rule ${quote(id)})`);
