import {
  agentMeta,
  canonicalJson,
  ERASURE_TOOL,
  formatBundle,
  formatOpening,
  HIDDEN_SOURCE,
  hiddenDigest,
  hiddenValue,
  memoryFiles,
  OPENINGS_FILE,
} from '#bundle';
import { sha256, toBase64, utf8 } from '#tlog';
import { buildBundle } from './make-bundle.js';

/** A hidden run of two calls, so of four values. `without(...places)` is a copy that lacks those openings. */
export function hiddenBundle(policyDigest?) {
  const openings = [{ id: 1 }, 'Ada', { id: 2 }, 'Bo'].map((value, i) => {
    const salt = sha256(`salt ${i}`);
    const digest = hiddenDigest(salt, canonicalJson(value));
    return { digest, line: `${formatOpening(digest, toBase64(salt), canonicalJson(value))}\n` };
  });
  const digests = openings.map(({ digest }) => digest);
  const ops = [0, 1].map((step) => ({
    step,
    tool_call_idx: step,
    tool_name: 'customers.get',
    request: hiddenValue(digests[2 * step]),
    outcome: { kind: 'ok', output: hiddenValue(digests[2 * step + 1]) },
  }));
  const steps = ops.map(({ step, tool_name, request }) => ({
    step,
    role: 'assistant',
    thought: '',
    action: '',
    tool_requests: [{ tool_name, arguments: request }],
    is_final: step === 1,
  }));
  const meta = agentMeta({ policyDigest });
  meta.witnessed.entropy_sources.push(HIDDEN_SOURCE);
  const bundle = formatBundle({ agent: 'test-agent', meta, steps, ops });
  const without = (...places) => {
    const kept = openings.filter((_, i) => !places.includes(i)).map(({ line }) => line);
    return { ...bundle, files: new Map([...bundle.files, [OPENINGS_FILE, utf8(kept.join(''))]]) };
  };
  return { ...without(), digests, without };
}

/** The erasure of the values at these places. */
export function erasureBundle({ root, digests }, places, reason = 'request 17') {
  const args = { root, digests: places.map((place) => digests[place]), reason };
  return buildBundle({ steps: [{ calls: [{ tool: ERASURE_TOOL, args }] }] });
}

export function given(path, { files }, more = {}) {
  return { path, segments: path.split('/'), open: () => memoryFiles(files), ...more };
}
