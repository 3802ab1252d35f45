import type { Command } from 'commander';

export function addCollect(_program: Command): void {}
