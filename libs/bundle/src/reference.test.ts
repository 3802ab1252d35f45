import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { describeShared, sharedPath } from '../../../test/support/shared.js';
import {
  BundleError,
  canonicalJson,
  formatBundle,
  inspectBundle,
  opEvent,
  parseStrictJson,
  stepEvent,
  WitnessChain,
} from './index.js';
import { folderFiles } from './node/index.js';

const read = (...path) => readFileSync(sharedPath('bundles', ...path), 'utf8');
const inspect = (name, options) => inspectBundle(folderFiles(sharedPath('bundles', name)), options);

describeShared("the Rust Cogitator's bundles", () => {
  const { bundles } = JSON.parse(read('expected.json'));
  const vectors = JSON.parse(read('vectors.json'));
  const valid = Object.keys(bundles).filter((name) => name.startsWith('valid/'));

  it.each(valid)('%s is intact, with its root', async (name) => {
    const { kind, computed_root: root } = bundles[name];
    expect(await inspect(name)).toMatchObject({ kind, root, claimedRoot: root, intact: true });
  });

  it('ordeal-seed42 has the golden root', async () => {
    expect((await inspect('valid/ordeal-seed42')).root).toMatch(/^9eeaea60/);
  });

  it('only the edits that leave a bundle at one with itself need a log to show them', async () => {
    const unnoticed = [];
    for (const name of Object.keys(bundles).filter((name) => name.startsWith('edited/'))) {
      const result = await inspect(name).catch((error) => {
        expect(error).toBeInstanceOf(BundleError);
      });
      if (result?.root) expect(result.root, name).toBe(bundles[name].computed_root);
      else expect(bundles[name].computed_root, name).toBeNull();
      if (result?.intact) unnoticed.push(name);
    }
    expect(unnoticed).toEqual(['edited/provenance-only', 'edited/wholesale-replacement']);
  });

  it.each(valid.filter((name) => bundles[name].kind === 'agent'))(
    '%s is written again byte for byte',
    async (name) => {
      const { records, mode } = await inspect(name, { records: true });
      const { meta, manifest, steps } = records;
      const replay = {
        source: manifest.replay_source,
        policyDigest: parseStrictJson(read(name, 'tool_transcript.json')).policy_digest,
        driftIssues: parseStrictJson(read(name, 'drift_report.json')).issues,
      };
      const { files } = formatBundle({
        agent: manifest.agent,
        runId: manifest.run_id,
        meta,
        steps: steps.map(({ step }) => step),
        ops: steps.flatMap(({ ops }) => ops),
        replay: mode === 'replay' ? replay : undefined,
      });
      // The drift demo adds a report to a live run, which formatBundle does not offer.
      if (manifest.mode !== mode)
        for (const file of ['drift_report.json', 'witness_manifest.json']) files.delete(file);
      for (const [file, bytes] of files) expect(Buffer.from(bytes).toString(), file).toBe(read(name, file));
    },
  );

  it('canonical JSON matches the vectors', () => {
    for (const { input, canonical } of vectors.canonical_json) {
      const print = () => canonicalJson(parseStrictJson(input));
      if (canonical === undefined) expect(print, input).toThrow(BundleError);
      else expect(print()).toBe(canonical);
    }
  });

  it('tool names are lowercased as in the vectors', () => {
    for (const { name, lower } of vectors.lowercase) {
      const op = {
        step: 0,
        tool_call_idx: 0,
        tool_name: name,
        request: null,
        disposition: 'blocked',
        reason: '',
      };
      expect(JSON.parse(opEvent(op)).tool_name).toBe(lower);
    }
  });

  it('the chain passes through the states of the vectors', async () => {
    for (const { bundle, init, events, states } of vectors.witness_chain) {
      const chain = new WitnessChain(init);
      for (const event of events) chain.append(event);
      expect(states.map((_, i) => chain.stateAt(i))).toEqual(states);
      if (bundle === undefined) continue;
      const { kind, records, stateAt } = await inspect(bundle, { records: true });
      const views = records.steps.flatMap(({ step, ops }) => [stepEvent(step), ...ops.map(opEvent)]);
      if (kind === 'agent') expect(views).toEqual(events);
      expect(states.map((_, i) => stateAt(i))).toEqual(states);
    }
  });
});
