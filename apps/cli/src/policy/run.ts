import { BundleError } from '#bundle';
import { checkPolicy, readPolicy, type Policy } from '#recorder';
import { resolveTargets } from '../flags/targets.js';
import { CliError, describeFailure, ExitStatus, worstExitStatus, type Failure } from '../output/failure.js';
import { count, finish, warn, type OutputOptions } from '../output/print.js';
import { Progress } from '../output/progress.js';
import { bundlesReport, policyReport, type Result } from './report.js';

export async function check(file: string, paths: readonly string[], options: OutputOptions): Promise<void> {
  const { policy, warnings } = await readPolicy(file);
  for (const warning of warnings) warn(warning);
  const { digest, version, rules } = policy;
  const summary = { policy: { digest, version, default: policy.default, rules: rules.length, warnings } };
  if (paths.length === 0)
    return finish({ json: summary, lines: policyReport(file, policy, warnings) }, options);

  const { targets, passedOver } = await resolveTargets(paths);
  const bundles = targets.map((target) => {
    if (target.kind === 'bundle') return target.path;
    throw new CliError(
      'no_bundle',
      `${target.root} is a root, which holds no calls; give its bundle's folder`,
    );
  });
  const progress = new Progress('checking', bundles.length);
  const results: Result[] = [];
  const erasures: string[] = [];
  for (const bundle of bundles) {
    const result = await resultOf(policy, bundle);
    if (result) results.push(result);
    else erasures.push(bundle);
    progress.advance();
  }

  const exitStatus = worstExitStatus(results.map(({ failure }) => failure?.exitStatus ?? ExitStatus.ok));
  const worst = results.find(({ failure }) => failure?.exitStatus === exitStatus);
  const json = {
    ...(worst && { code: worst.failure!.code, message: `${worst.bundle}: ${worst.failure!.message}` }),
    ...summary,
    results: results.map(({ bundle, found, failure }) => ({
      bundle,
      ok: !failure,
      code: failure?.code,
      message: failure?.message,
      ...found,
    })),
    ...(passedOver.length > 0 && { passedOver }),
    ...(erasures.length > 0 && { erasures }),
  };
  finish({ exitStatus, json, lines: bundlesReport(results, passedOver, erasures.length) }, options);
}

/** One broken bundle does not hide what the others show. Undefined for an erasure. */
async function resultOf(policy: Policy, bundle: string): Promise<Result | undefined> {
  let found;
  try {
    found = await checkPolicy(policy, bundle);
  } catch (error) {
    if (!(error instanceof BundleError)) throw error;
    return { bundle, failure: describeFailure(error) };
  }
  if ('isErasure' in found) return undefined;
  if ('problem' in found) {
    const message = `it fails its own checks: ${found.problem}`;
    return { bundle, failure: { code: 'bundle_not_intact', message, exitStatus: ExitStatus.checkFailed } };
  }
  return { bundle, found, failure: failureOf(found.differences.length, found.undecided.length) };
}

function failureOf(differences: number, undecided: number): Failure | undefined {
  if (differences > 0) {
    const message = `the policy judges ${count(differences, 'call')} otherwise than was recorded`;
    return { code: 'policy_differs', message, exitStatus: ExitStatus.checkFailed };
  }
  if (undecided === 0) return undefined;
  const message = `the bundle holds too little to tell for ${count(undecided, 'call')}`;
  return { code: 'policy_undecided', message, exitStatus: ExitStatus.couldNotTell };
}
