import { blake3 } from '@noble/hashes/blake3.js';
import type { ChaosSummary, Fault, Json, U64 } from '#bundle';
import { quote } from '#tlog';
import { RecorderError } from '../errors.js';
import { corrupt } from './corrupt.js';

const MILLION = 1_000_000;

/** In the order in which the schedule lays them end to end. */
const KINDS = ['timeout', 'drop', 'corrupt', 'latency_sim'] as const;
const RATE_NAMES = ['timeout', 'drop', 'corrupt', 'latency'] as const;
const PROFILES = new Map([
  ['none', [0, 0, 0, 0]],
  ['ci', [500, 100, 100, 5000]],
  ['stress', [10_000, 2000, 2000, 50_000]],
]);

export interface FaultOptions {
  readonly profile?: 'none' | 'ci' | 'stress';
  /** Probabilities from 0 to 1, each of which replaces the profile's. */
  readonly rates?: Readonly<Partial<Record<(typeof RATE_NAMES)[number], number>>>;
  /** By default, whether any rate is above zero. */
  readonly enabled?: boolean;
}

/** What decides a call's fault. `tool` is lowercased already. */
export interface FaultSite {
  readonly seed: U64;
  readonly runId: number;
  readonly step: number;
  readonly index: number;
  readonly tool: string;
}

/** What a tool answered, with its output encoded. */
export interface ToolResponse {
  readonly success: boolean;
  readonly output: Json;
  readonly latencyMs?: U64;
}

/** The plan in the form that the root covers. */
export function faultPlan(options: FaultOptions = {}): ChaosSummary {
  requireOnly(['profile', 'rates', 'enabled'], options, 'faults');
  const { profile = 'none', rates = {}, enabled } = options;
  requireOnly(RATE_NAMES, rates, 'faults.rates');
  if (enabled !== undefined && typeof enabled !== 'boolean') refuse('faults.enabled must be true or false');
  const name = String(profile).trim().toLowerCase();
  const standard = PROFILES.get(name);
  if (!standard) refuse(`there is no fault profile ${quote(name)}; use none, ci or stress`);
  const perMillion = RATE_NAMES.map((key, at) => {
    const rate = rates[key];
    if (rate === undefined) return standard[at]!;
    if (typeof rate !== 'number' || !(rate >= 0 && rate <= 1)) {
      refuse(`the ${key} rate must be a number from 0 to 1, such as 0.05 for one call in twenty`);
    }
    return Math.abs(Math.round(rate * MILLION));
  });
  return {
    enabled: enabled ?? perMillion.some((rate) => rate > 0),
    profile: name,
    schedule_version: 1,
    rates: {
      timeout_per_million: perMillion[0]!,
      drop_per_million: perMillion[1]!,
      corrupt_per_million: perMillion[2]!,
      latency_sim_per_million: perMillion[3]!,
    },
  };
}

/** The fault that Cogitator's schedule gives this call, if any. */
export function drawFault(plan: ChaosSummary, site: FaultSite): Fault | undefined {
  if (!plan.enabled) return undefined;
  let left = Number(draw(site, 'fault_select') % BigInt(MILLION));
  const kind = KINDS.find((band) => (left -= plan.rates[`${band}_per_million`]) < 0);
  const domain = site.tool;
  if (kind === 'corrupt') return { kind, domain, mask: draw(site, kind) };
  if (kind === 'latency_sim') return { kind, domain, latency_ms: 5 + Number(draw(site, kind) % 246n) };
  return kind && { kind, domain };
}

/** What the agent gets in place of `response`, which is left as it is. */
export function applyFault(fault: Fault | undefined, response: ToolResponse): ToolResponse {
  switch (fault?.kind) {
    case undefined:
      return response;
    case 'timeout':
      return { ...response, success: false, output: { error: 'timeout', tool: fault.domain } };
    case 'drop':
      return { ...response, success: false, output: null };
    case 'corrupt':
      return { ...response, output: corrupt(response.output, BigInt(fault.mask)) };
    case 'latency_sim':
      return { ...response, latencyMs: fault.latency_ms };
  }
}

function draw({ seed, runId, step, index, tool }: FaultSite, label: string): bigint {
  const input = Buffer.from('\0'.repeat(20) + tool + label);
  input.writeBigUInt64LE(BigInt(seed), 0);
  input.writeUInt32LE(runId, 8);
  input.writeUInt32LE(step, 12);
  input.writeUInt32LE(index, 16);
  return Buffer.from(blake3(input)).readBigUInt64LE(0);
}

/** A typo here would give a run with no faults, which passes for one that survived them. */
function requireOnly(known: readonly string[], given: unknown, name: string): void {
  const members = known.join(', ');
  if (typeof given !== 'object' || given === null) refuse(`${name} must be an object with any of ${members}`);
  const other = Object.keys(given).find((key) => !known.includes(key));
  if (other !== undefined) refuse(`${name} has no member ${quote(other)}; it has ${members}`);
}

function refuse(message: string): never {
  throw new RecorderError('invalid_faults', message);
}
