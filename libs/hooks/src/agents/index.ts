import type { AgentName, HookProtocol } from '../event.js';
import { claudeCode } from './claude-code.js';
import { codex } from './codex.js';
import { cursor } from './cursor.js';
import { gemini } from './gemini.js';

export const PROTOCOLS: Readonly<Record<AgentName, HookProtocol>> = {
  'claude-code': claudeCode,
  codex,
  gemini,
  cursor,
};
