// What processes have used, from Linux's /proc.
import { readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

/** The user and system time of a process and of its children, living or ended. */
export function cpuSeconds(pid) {
  try {
    const fields = read(pid, 'stat').split(') ').at(-1).split(' ');
    const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
    const children = read(pid, `task/${pid}/children`).match(/\d+/g) ?? [];
    return children.reduce((sum, child) => sum + cpuSeconds(child), ticks / TICKS_PER_SECOND);
  } catch (error) {
    // It ended between the listing and the reading.
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return 0;
    throw error;
  }
}

/** The time that all processes together have spent on the CPU, and that a virtual machine's host has withheld. */
export function machineCpuSeconds() {
  const [user, nice, system, , , irq, softirq, steal] = readFileSync('/proc/stat', 'utf8')
    .match(/\d+/g)
    .map(Number);
  return (user + nice + system + irq + softirq + steal) / TICKS_PER_SECOND;
}

export function peakMegabytes(pid) {
  return (Number(/VmHWM:\s*(\d+)/.exec(read(pid, 'status'))[1]) * 1024) / 1e6;
}

const read = (pid, name) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
