import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { scrape } from '../support/metrics.js';
import { startMockWitness } from '../support/mock-witness.js';
import { PROJECT } from '../support/shell.js';
import { temporaryFolder } from '../support/temporary-folder.js';
import { expectEventually, startWatched, submit } from '../support/watched-log.js';
import { witnessFlags } from '../support/witness-file.js';

const cwd = join(PROJECT, 'deploy/prometheus');
const read = (path) => readFileSync(join(cwd, path), 'utf8');
const rulesIn = (file) => parse(read(file)).groups.flatMap((group) => group.rules);
const manual = read('../../docs/reference/metrics.md');
const matches = (text, pattern) => new Set(text.match(pattern));

function promtool(command, input) {
  const { status, stdout, stderr, error } = spawnSync('promtool', command.split(' '), { cwd, input });
  return status === 0 ? 'passes' : String(error ?? stdout + stderr);
}

describe.each([
  ['alerts', manual],
  ['collector-alerts', read('../../docs/guides/deploying-the-collector.md')],
])('%s.yml', (file, page) => {
  it.each([`check rules ${file}.yml`, `test rules ${file}.test.yml`])('promtool %s passes', (command) => {
    expect(promtool(command)).toBe('passes');
  });

  it('has a case in which each alert fires, and a line for it in the manual', () => {
    const names = new Set(rulesIn(`${file}.yml`).map(({ alert }) => alert));
    const checks = parse(read(`${file}.test.yml`)).tests.flatMap((test) => test.alert_rule_test);
    expect(new Set(checks.filter((check) => check.exp_alerts).map(({ alertname }) => alertname))).toEqual(
      names,
    );
    expect(matches(page, /(?<=^- `)Holdfast\w+/gm)).toEqual(names);
  });
});

it('serves every metric that an alert or the manual names, and sees a witness fail', async () => {
  const witness = await startMockWitness('alpha');
  const flags = witnessFlags(join(temporaryFolder(), 'witnesses.txt'), { alpha: witness });
  const log = await startWatched(undefined, { flags });
  await submit(log, 3);
  await expectEventually(() => scrape(log.url)).toMatchObject({
    'holdfast_witness_cosigned_size{witness="alpha"}': 3,
    holdfast_witness_lag_entries: 0,
  });
  witness.intercept = () => ({ status: 500 });
  await submit(log, 2);
  const failures = async () => (await scrape(log.url))['holdfast_witness_failures_total{witness="alpha"}'];
  await expectEventually(failures).toBeGreaterThan(0);
  const samples = await scrape(log.url);
  expect(samples.holdfast_witness_lag_entries).toBe(2);

  const served = Object.keys(samples).join('\n');
  const names = matches(served, /^holdfast_\w+/gm);
  const expressions = rulesIn('alerts.yml')
    .map(({ expr }) => expr)
    .join('\n');
  for (const name of matches(expressions, /holdfast_\w+/g)) expect(names).toContain(name);
  for (const code of expressions.match(/(?<=code=~"[\w|]*)\b\w+/g))
    expect(served).toContain(`{code="${code}"}`);

  const text = await (await fetch(`${log.url}/metrics`)).text();
  expect(promtool('check metrics', text)).toBe('passes');
  expect(matches(manual, /(?<=^- `)holdfast_\w+/gm)).toEqual(matches(text, /(?<=^# TYPE )holdfast_\w+/gm));
});
