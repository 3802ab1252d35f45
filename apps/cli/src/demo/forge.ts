import { formatBundle, isCall, type FormattedBundle, type RunRecords } from '#bundle';

/** The run without the steps that had a call refused, and with every number and hash made to fit. */
export function forge({ meta, manifest, steps }: RunRecords): FormattedBundle {
  const kept = steps.filter(({ ops }) => ops.every(isCall));
  return formatBundle({
    agent: manifest!.agent,
    meta,
    steps: kept.map(({ step }, number) => ({ ...step, step: number })),
    ops: kept
      .flatMap(({ ops }, step) => ops.map((op) => ({ ...op, step })))
      .map((op, index) => ({ ...op, tool_call_idx: index })),
  });
}
