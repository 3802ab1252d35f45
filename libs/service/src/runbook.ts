type Heading =
  | 'backup-and-restore'
  | 'upgrading'
  | 'moving-to-postgres'
  | 'the-guard-has-tripped'
  | 'a-witness-is-ahead'
  | 'a-wrong-clock'
  | 'a-lost-or-leaked-log-key';

/** Ends a message to the operator. The package ships its docs. */
export function seeRunbook(heading: Heading): string {
  return `see docs/guides/operations.md#${heading}`;
}
