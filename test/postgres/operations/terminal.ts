import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { HOLDFAST_BIN, temporaryFolder } from '../../support/cli.js';
import { programFolder } from '../../support/log-process.js';
import { makeBundle } from '../../support/make-bundle.js';
import { freePort } from '../../support/free-port.js';
import { postgresProgram } from '../../support/postgres.js';
import { PROJECT, runShell, startShell } from '../../support/shell.js';

export const ORIGIN = 'log.example.com/agents';

/** A PATH on which `holdfast` is this program, beside Postgres's own. */
function pathWith(program) {
  const folder = temporaryFolder();
  symlinkSync(program, join(folder, 'holdfast'));
  return [folder, dirname(postgresProgram('psql')), process.env.PATH].join(delimiter);
}

function versionWith(changeMigrations) {
  const folder = temporaryFolder();
  for (const name of ['dist', 'migrations', 'package.json'])
    cpSync(join(programFolder(), name), join(folder, name), { recursive: true });
  symlinkSync(join(PROJECT, 'node_modules'), join(folder, 'node_modules'));
  changeMigrations(join(folder, 'migrations'));
  return pathWith(join(folder, 'dist/bin/holdfast.cjs'));
}

/** The PATH of a later version: this one, and one more migration. */
export const laterVersion = (sql) =>
  versionWith((folder) => writeFileSync(join(folder, '9999-later.sql'), sql));

/** The PATH of this version, with only the three migrations of the first release. */
export const firstSchemaVersion = () =>
  versionWith((folder) => {
    for (const name of readdirSync(folder).sort().slice(3)) rmSync(join(folder, name));
  });

/** An operator's shell, set up for one instance. With no DATABASE_URL in `env`, its database is embedded. */
export class Terminal {
  static async open(env = {}) {
    // Where it is set, Node reads those certificates at every start, which doubles the time of a short command.
    const first = new Terminal(temporaryFolder(), {
      PATH: pathWith(HOLDFAST_BIN),
      NODE_EXTRA_CA_CERTS: undefined,
    });
    const terminal = await first.elsewhere(env);
    return terminal.with({ HOLDFAST_TRUST: terminal.file('trust.txt') });
  }

  constructor(cwd, env) {
    this.cwd = cwd;
    this.env = env;
  }

  get url() {
    return this.env.HOLDFAST_URL;
  }

  with(env) {
    return new Terminal(this.cwd, { ...this.env, ...env });
  }

  /** With a new data folder and address. */
  async elsewhere(env = {}) {
    const port = String(await freePort());
    const url = `http://127.0.0.1:${port}`;
    const HOLDFAST_DATA = join(temporaryFolder(), 'the data');
    return this.with({
      HOLDFAST_DATA,
      HOLDFAST_PORT: port,
      HOLDFAST_URL: url,
      HOLDFAST_PUBLIC_URL: url,
      ...env,
    });
  }

  /** A further instance of this log. */
  async sibling(env = {}) {
    const sibling = await this.elsewhere(env);
    mkdirSync(sibling.env.HOLDFAST_DATA);
    cpSync(this.file('log.key'), sibling.file('log.key'));
    return sibling;
  }

  /** A path in the data folder. */
  file(name) {
    return join(this.env.HOLDFAST_DATA, name);
  }

  /** Expects this exit status, and gives stdout and stderr together. */
  async run(script, expected = 0) {
    const { status, output } = await runShell(script, this.cwd, this.env);
    assert.equal(status, expected, `exit status ${status}, not ${expected}: ${script}\n${output}`);
    return output;
  }

  /** Runs a script that exports HOLDFAST_TRUST. Gives its output, and the terminal as the script leaves it. */
  async exporting(script) {
    const output = await this.run(`${script}echo "exported $HOLDFAST_TRUST"`);
    return { output, terminal: this.with({ HOLDFAST_TRUST: /^exported (.*)/m.exec(output)[1] }) };
  }

  read(path) {
    return readFileSync(join(this.cwd, path), 'utf8');
  }

  /** The `--json` object of one command. */
  async json(command, expected = 0) {
    return JSON.parse(await this.run(`${command.trim()} --json 2>/dev/null`, expected));
  }

  start(script) {
    return startShell(script, this.cwd, this.env);
  }

  /** Runs a script that ends in `holdfast serve`, until it listens. */
  async serve(script = 'holdfast serve') {
    const shell = this.start(script);
    await shell.printed(/is listening on/);
    return Object.assign(shell, { stop: () => shell.interrupt('SIGTERM') });
  }

  /** Creates and starts the log, with a recorder ci-prod whose token this terminal then has. */
  async createLog() {
    const server = await this.serve(`holdfast serve --origin ${ORIGIN}`);
    const adminToken = readFileSync(this.file('admin.token'), 'utf8').trim();
    const added = await this.with({ HOLDFAST_TOKEN: adminToken }).post('/admin/recorders', {
      name: 'ci-prod',
    });
    this.env.HOLDFAST_TOKEN = added.body.token;
    return server;
  }

  /** Takes the token that `holdfast recorder` printed. */
  withTokenFrom(output) {
    return this.with({ HOLDFAST_TOKEN: /HOLDFAST_TOKEN=(\S+)/.exec(output)[1] });
  }

  /** Writes a bundle that is like no other. */
  bundle(path) {
    return makeBundle(join(this.cwd, path), { steps: [{ thought: randomRoot() }] });
  }

  async post(path, body) {
    const reply = await fetch(this.url + path, {
      method: 'POST',
      headers: { authorization: `Bearer ${this.env.HOLDFAST_TOKEN}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    return { status: reply.status, body: await reply.json() };
  }

  /** Anchors up to 1,000 new roots. */
  async grow(count) {
    const roots = Array.from({ length: count }, () => ({ root: randomRoot() }));
    const { body } = await this.post('/roots/batch', { roots });
    assert.equal(body.results?.filter(({ status }) => status === 201).length, count, body.detail);
  }

  async saveReceipt(index, name) {
    const reply = await fetch(`${this.url}/entries/${index}`, { headers: { accept: 'text/plain' } });
    writeFileSync(join(this.cwd, name), await reply.text());
  }

  /** The size of the log, once a monitor has checked every entry, and held it to all that it saw before. */
  async monitoredSize() {
    return (await this.json('holdfast monitor --state mirror --once')).size;
  }
}

export const randomRoot = () => randomBytes(32).toString('hex');

/** Of an audit's report, by run or else by bundle. */
export const statusesOf = ({ runs }) =>
  Object.fromEntries(runs.map(({ run, bundle, status }) => [run ?? bundle, status]));
