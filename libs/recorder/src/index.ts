export * from './public.js';
export { JOURNAL_FILE } from './journal/journal-file.js';
export { loadPolicy } from './policy/policy.js';
