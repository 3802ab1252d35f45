// A server is often a wrapper's child (npx, uvx, sh -c), and a signal to the wrapper does not reach it.
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

interface Process {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
}

/**
 * Reads lists of process groups, and ends those of the last one when its input closes, which the system sees to
 * however this process dies.
 */
const WATCHDOG = `
while read -r line; do groups=$line; done
for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1
for group in $groups; do kill -s KILL -- "-$group"; done`;

export const HAS_PROCESS_GROUPS = process.platform !== 'win32';

/** A child that leads a process group, and all that it starts. */
export class ProcessTree {
  #groups: Set<number>;
  readonly #watchdog?: ChildProcess;

  constructor(private readonly root: ChildProcess) {
    this.#groups = new Set([root.pid!]);
    if (!HAS_PROCESS_GROUPS) return;
    // In a group of its own too, since a client may kill this process's whole group.
    this.#watchdog = spawn('/bin/sh', ['-c', WATCHDOG], {
      detached: true,
      env: { PATH: `${process.env.PATH}:/usr/bin:/bin` },
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // Without a shell there is no watchdog, and the rest still works.
    this.#watchdog.on('error', () => {}).unref();
    this.#watchdog.stdin?.on('error', () => {});
    this.#tellWatchdog();
  }

  /** Finds descendants that have left the group, which works only while their parents live. Says whether any process is left. */
  survey(): boolean {
    const processes = HAS_PROCESS_GROUPS ? listProcesses() : undefined;
    if (processes === undefined) return this.root.exitCode === null && this.root.signalCode === null;
    const members = new Set<number>();
    const groups = new Set<number>();
    for (let known = -1; known < members.size;) {
      known = members.size;
      for (const { pid, parent, group } of processes) {
        if (!this.#groups.has(group) && !groups.has(group) && !members.has(parent)) continue;
        members.add(pid);
        groups.add(group);
      }
    }
    // An empty group is forgotten, since its number may be given to another.
    this.#groups = groups;
    this.#tellWatchdog();
    return members.size > 0;
  }

  signal(signal: 'SIGTERM' | 'SIGKILL'): void {
    const isAlive = this.survey();
    if (!HAS_PROCESS_GROUPS) {
      if (isAlive) spawnSync('taskkill', ['/pid', String(this.root.pid), '/t', '/f'], { windowsHide: true });
      return;
    }
    for (const group of this.#groups) {
      try {
        process.kill(-group, signal);
      } catch {
        // It has just ended, or belongs to another user.
      }
    }
  }

  /** Call when the tree has ended. */
  release(): void {
    this.#watchdog?.kill('SIGKILL');
  }

  #tellWatchdog(): void {
    this.#watchdog?.stdin?.write(`${[...this.#groups].join(' ')}\n`);
  }
}

/** Those that still run, which a zombie does not; undefined if the system does not say. */
function listProcesses(): Process[] | undefined {
  const rows = process.platform === 'linux' ? rowsFromProc() : rowsFromPs();
  if (rows.length === 0) return undefined;
  return rows
    .map((row) => row.trim().split(/\s+/, 4))
    .filter(([, state]) => state !== undefined && !state.startsWith('Z'))
    .map(([pid, , parent, group]) => ({ pid: Number(pid), parent: Number(parent), group: Number(group) }));
}

/** Small images have no `ps`. */
function rowsFromProc(): string[] {
  const pids = attempt(() => readdirSync('/proc').filter((name) => /^\d+$/.test(name)));
  // The second field is the program's name in brackets, which may hold anything.
  return pids.flatMap((pid) =>
    attempt(() => [readFileSync(`/proc/${pid}/stat`, 'latin1').replace(/\(.*\)/s, '')]),
  );
}

function rowsFromPs(): string[] {
  const columns = ['pid=', 'stat=', 'ppid=', 'pgid='].flatMap((column) => ['-o', column]);
  const { status, stdout } = spawnSync('ps', ['-A', ...columns], { encoding: 'latin1' });
  return status === 0 ? stdout.split('\n') : [];
}

function attempt(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
