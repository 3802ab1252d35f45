// An erasure's bundle: what it holds, and those that lie beside a run.
import {
  agentMeta,
  BundleError,
  ERASURE_TOOL,
  formatBundle,
  inspectBundle,
  readErasure,
  type Erasure,
  type FormattedBundle,
  type Inspection,
} from '#bundle';
import type { GivenBundle } from '#verify';

/** An intact erasure beside a run. It may or may not be in a log. */
export interface StoredErasure extends Erasure {
  readonly given: GivenBundle;
  readonly bundle: Inspection;
}

/** It holds no time and nothing random, so that sealing the same erasure again is a repeat, which uses up no name. */
export function formatErasure({ root, digests, reason }: Erasure): FormattedBundle {
  const request = { root, digests: digests.toSorted(), reason };
  const tool_requests = [{ tool_name: ERASURE_TOOL, arguments: request }];
  return formatBundle({
    agent: 'holdfast',
    meta: agentMeta(),
    steps: [{ step: 0, role: 'assistant', thought: '', action: '', tool_requests, is_final: true }],
    ops: [
      { step: 0, tool_call_idx: 0, tool_name: ERASURE_TOOL, request, outcome: { kind: 'ok', output: null } },
    ],
  });
}

/** The erasure, if the bundle holds that and no other text. */
export function plainErasureIn({ records, intact, manifestHash }: Inspection): Erasure | undefined {
  const erasure = intact ? readErasure(records!) : undefined;
  return erasure && formatErasure(erasure).manifestHash === manifestHash ? erasure : undefined;
}

export async function storedErasures({ erasures = [] }: GivenBundle, root: string): Promise<StoredErasure[]> {
  const stored: StoredErasure[] = [];
  for (const given of erasures) {
    try {
      const bundle = await inspectBundle(given.open(), { records: true });
      const erasure = bundle.intact ? readErasure(bundle.records!) : undefined;
      if (erasure?.root === root) stored.push({ ...erasure, given, bundle });
    } catch (error) {
      if (!(error instanceof BundleError)) throw error;
    }
  }
  return stored;
}
