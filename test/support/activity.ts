import {
  agentMeta,
  canonicalJson,
  formatBundle,
  formatOpening,
  HIDDEN_SOURCE,
  hiddenDigest,
  hiddenText,
  hiddenValue,
  inspectBundle,
  memoryFiles,
  OPENINGS_FILE,
} from '#bundle';
import { folderFiles } from '#bundle/node';
import { readActivity } from '#verify';

const read = async (files, erased) =>
  readActivity(files, await inspectBundle(files, { records: true }), erased);

/** Of a bundle in a folder, and of one in memory. */
export const activityIn = (folder) => read(folderFiles(folder));
export const activityOf = (files, erased) => read(memoryFiles(files), erased);

/**
 * A hidden run in memory, of steps `{thought, calls: [{tool, args, output}]}`, without the openings of the values in
 * `without`. `digests` gives each value's digest.
 */
export function hiddenSteps(given, without = []) {
  const [digests, lines, ops] = [new Map(), [], []];
  const hide = (value = null) => {
    const salt = Buffer.alloc(32, digests.size);
    const digest = hiddenDigest(salt, canonicalJson(value));
    digests.set(value, digest);
    if (!without.includes(value))
      lines.push(formatOpening(digest, salt.toString('base64'), canonicalJson(value)));
    return digest;
  };
  const steps = given.map(({ thought, calls = [] }, step) => {
    const text = hiddenText(hide(thought));
    const tool_requests = calls.map(({ tool: tool_name, args, output }) => {
      const request = hiddenValue(hide(args));
      const outcome = { kind: 'ok', output: hiddenValue(hide(output)) };
      ops.push({ step, tool_call_idx: ops.length, tool_name, request, outcome });
      return { tool_name, arguments: request };
    });
    return { step, role: 'assistant', thought: text, action: '', tool_requests, is_final: false };
  });
  const meta = agentMeta({});
  meta.witnessed.entropy_sources.push(HIDDEN_SOURCE);
  const bundle = formatBundle({ agent: 'test-agent', meta, steps, ops });
  return {
    ...bundle,
    files: new Map(bundle.files).set(OPENINGS_FILE, Buffer.from(lines.join('\n'))),
    digests,
  };
}
