import type { Command } from 'commander';

export function addHook(_program: Command): void {}
