import { appendFileSync, cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withUnreachableLog } from '../unreachable-log.js';
import { addMetrics, addOpenApi, addOtherRoutes } from './http.js';
import { fieldsOf } from './surface.js';

const WATCH = `--require ${JSON.stringify(join(import.meta.dirname, 'watch-settings.cjs'))}`;

/**
 * Uses a log and its witness as an operator and a recorder would, in the empty folder `cwd`. Adds what the commands
 * do (exit statuses, codes, JSON fields, the settings that they read) and what the two services offer.
 */
export async function addSession(surface, build, { cwd, databaseUrl }) {
  const shell = new Shell(surface, build, cwd);
  const database = { DATABASE_URL: databaseUrl };
  // Not watched: these read every setting of `serve`, and need few.
  for (const command of ['init', 'migrate'])
    surface.add(
      `JSON of holdfast ${command}`,
      ...fieldsOf(await build.json([command], { cwd, env: database })),
    );

  const services = [];
  try {
    const witness = await shell.start('witness --logs holdfast-data/trust.txt');
    services.push(witness);
    writeFileSync(join(cwd, 'witnesses.txt'), `witness w ${witness.vkey} ${witness.url}\nquorum w\n`);
    const log = await shell.start('serve', { ...database, HOLDFAST_WITNESSES: 'witnesses.txt' });
    services.push(log);

    await useLog(shell, log);
    await addOpenApi(surface, log.url);
    await addOtherRoutes(surface, log, witness);
    await addMetrics(surface, log.url);
  } finally {
    for (const { command, stop } of services.reverse())
      surface.add(`exit of holdfast ${command} on SIGTERM`, (await stop()).status);
  }
  shell.addSettings();
}

async function useLog(shell, log) {
  const path = (name) => join(shell.cwd, name);
  for (const name of ['runs/one', 'edited', 'two'])
    cpSync(join(shell.build.folder, 'examples/refund-run'), path(name), { recursive: true });
  appendFileSync(path('edited/meta.json'), ' ');
  mkdirSync(path('empty'));
  const otherRoot = '7'.repeat(64);

  await shell.run('verify runs/one');
  await shell.run('verify runs/one --no-such-flag');
  await shell.run('trust', { args: [log.url] });
  await shell.run('keygen signer');
  await shell.run('keygen signer', { when: 'again' });
  await shell.run('admin-token add');
  await shell.run('admin-token retire');

  shell.env = { HOLDFAST_TRUST: 'trust.txt' };
  const { token } = await shell.run('recorder add ci');
  await shell.run('recorder add ci', { when: 'again' });
  await shell.run('recorder add-credential ci');
  await shell.run('anchor runs/one', { when: 'with no credential' });

  shell.env.HOLDFAST_TOKEN = token;
  await shell.run('verify runs/one', { when: 'before it is anchored' });
  await shell.run('anchor runs/one --run one');
  await shell.run(`anchor ${otherRoot} --run one`);
  await shell.run('verify runs/one --recorder ci --run one');
  await shell.run('verify runs/one --recorder ci --run two');
  await shell.run('verify runs --offline');
  await shell.run('verify edited --unanchored');
  await shell.run('verify --witness runs/one --recompute-witness-root');
  await shell.run('drift runs/one edited');
  await shell.run('audit runs --recorder ci');
  await shell.run('audit edited --recorder ci');
  await shell.run('audit empty --recorder ci');
  await shell.run('monitor --state mirror --once --watch ci');
  await shell.run('anchor two --run two');
  await shell.run('audit two --recorder ci --log mirror', { when: 'when the mirror is behind' });
  await shell.run('recover runs/one');
  await shell.run('record --out recorded --', { args: [process.execPath, '--eval', ''], json: false });

  await withUnreachableLog(async (url) => {
    const when = 'when the log hangs up';
    await shell.run(`anchor ${otherRoot}`, { args: ['--log', url, '--timeout', '0'], when });
    await shell.run('monitor --state mirror --once', { args: ['--log', url], when });
  });

  await shell.run('recorder revoke ci');
  await shell.run('recorder list');
  await shell.run(`anchor ${otherRoot}`, { when: 'with a revoked token' });
}

/** Runs commands, and adds what each does to the surface. */
class Shell {
  env = {};
  #commands = new Set();

  constructor(surface, build, cwd) {
    Object.assign(this, { surface, build, cwd });
    mkdirSync(join(cwd, 'settings'));
  }

  /** `line` and `when` name the fact; `args` are further ones that differ from run to run. */
  async run(line, { args = [], when, json = true } = {}) {
    const words = line.split(' ');
    const all = [...words, ...args, ...(json ? ['--json'] : [])];
    const { status, stdout } = await this.build.run(all, this.#options(words[0], this.env));
    const printed = json && stdout ? JSON.parse(stdout) : {};
    const name = `holdfast ${line.replace(/\w{64}/, 'ROOT')}${when ? `, ${when}` : ''}`;
    this.surface.add(`exit of ${name}`, [status, printed.code].join(' ').trim());
    this.surface.add(`JSON of ${name}`, ...fieldsOf(printed));
    return printed;
  }

  async start(line, env) {
    const words = line.split(' ');
    const { stop, ...printed } = await this.build.start(words, this.#options(words[0], env));
    this.surface.add(`JSON of holdfast ${words[0]}`, ...fieldsOf(printed));
    return { ...printed, command: words[0], stop };
  }

  addSettings() {
    for (const command of this.#commands) {
      const list = join(this.cwd, 'settings', command);
      const names = existsSync(list) ? readFileSync(list, 'utf8').trim().split('\n') : [];
      this.surface.add(`settings of holdfast ${command}`, ...names);
    }
  }

  #options(command, env) {
    this.#commands.add(command);
    const SETTINGS_READ = join(this.cwd, 'settings', command);
    return { cwd: this.cwd, env: { ...env, NODE_OPTIONS: WATCH, SETTINGS_READ } };
  }
}
