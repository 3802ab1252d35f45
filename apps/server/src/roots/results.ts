import type { Entry } from '#anchor';
import { asciiJson, provedMembers } from '../entries/anchor-json.js';
import { Problem, type ProblemCode } from '../http/problem.js';
import type { RootResult } from './roots.service.js';

export const STATUS = { appended: 201, repeat: 200 };

/** `anchor` is the original's, as JSON. */
export function conflictProblem(code: 'conflict' | 'run_sealed', original: Entry, anchor: string): Problem {
  const { recorder, run, events, root, manifest, time } = original;
  const at = new Date(time).toISOString();
  const fact =
    events === undefined
      ? `sealed at ${at} with root ${root} and ${manifest === undefined ? 'no manifest' : `manifest ${manifest}`}`
      : `marked after ${events} events at ${at} with root ${root}`;
  const rule =
    code === 'run_sealed' ? 'a sealed run takes no new mark' : 'one run has one root, so use a new run name';
  return new Problem(code, `run ${recorder}/${run} was ${fact}; ${rule}`, { anchor: JSON.parse(anchor) });
}

export function countRefusals(results: readonly RootResult[]): Map<ProblemCode, number> {
  const counts = new Map<ProblemCode, number>();
  for (const result of results) {
    const code = result instanceof Problem ? result.code : result.outcome;
    if (code !== 'appended' && code !== 'repeat') counts.set(code, (counts.get(code) ?? 0) + 1);
  }
  return counts;
}

/** Written piece by piece: as one string, the reply's megabyte would be copied twice and then collected. */
export function batchJson(checkpoint: string, results: readonly RootResult[]): Buffer {
  const pieces = [
    `{"checkpoint":${asciiJson(checkpoint)},"results":[`,
    ...results.map((result, i) => (i === 0 ? '' : ',') + resultJson(result)),
    ']}',
  ];
  const json = Buffer.allocUnsafe(pieces.reduce((length, piece) => length + piece.length, 0));
  pieces.reduce((at, piece) => at + json.write(piece, at, 'latin1'), 0);
  return json;
}

function resultJson(result: RootResult): string {
  if (result instanceof Problem) return asciiJson(result);
  const { outcome, anchor } = result;
  if (outcome === 'appended' || outcome === 'repeat')
    return `{"status":${STATUS[outcome]},${provedMembers(anchor)}}`;
  return asciiJson(conflictProblem(outcome, anchor.entry, `{${provedMembers(anchor)}}`));
}
