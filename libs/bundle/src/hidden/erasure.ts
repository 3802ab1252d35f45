// An erasure is a bundle of one call, which says whose openings were destroyed, and why.
import type { RunRecords } from '../inspection.js';
import { isJsonObject } from '../json/value.js';
import { isCall } from '../records.js';
import { isDigest, isHiddenRun } from './commitment.js';

export const ERASURE_TOOL = 'holdfast.erase';

/** The call's arguments. */
export interface Erasure {
  /** Of the run whose values are erased. */
  readonly root: string;
  readonly digests: readonly string[];
  readonly reason: string;
}

const NAME = /^(.+)\.erasure-([1-9]\d{0,8})$/s;
/** That of a run's name in the log. */
const MAX_RUN_NAME = 200;

/** Undefined unless the run is an erasure. */
export function readErasure({ meta, steps }: RunRecords): Erasure | undefined {
  const [op, ...others] = steps.flatMap(({ ops }) => ops);
  if (op === undefined || others.length > 0 || isHiddenRun(meta.witnessed)) return undefined;
  if (op.tool_name !== ERASURE_TOOL || !isCall(op) || op.outcome.kind !== 'ok') return undefined;
  if (!isJsonObject(op.request)) return undefined;
  const { root, digests, reason } = op.request;
  return isDigest(root) && Array.isArray(digests) && digests.every(isDigest) && typeof reason === 'string'
    ? { root, digests, reason }
    : undefined;
}

/** The name of a folder's nth erasure, from 1. */
export function erasureName(base: string, n: number): string {
  return `${base}.erasure-${n}`;
}

/** The name under which it is sealed. It has none if the run has none, or one that leaves no room. */
export function erasureRunName(run: string | undefined, n: number): string | undefined {
  const name = run === undefined ? undefined : erasureName(run, n);
  return name !== undefined && name.length <= MAX_RUN_NAME ? name : undefined;
}

/** The reverse of both. */
export function parseErasureName(name: string): { base: string; n: number } | undefined {
  const [, base, n] = NAME.exec(name) ?? [];
  return base === undefined ? undefined : { base, n: Number(n) };
}
