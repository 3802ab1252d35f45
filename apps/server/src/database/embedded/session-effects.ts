/** A way in which a statement changes its session. An `unlisten` with no channel is for all. */
export type SessionEffect =
  { kind: 'set' } | { kind: 'listen'; channel: string } | { kind: 'unlisten'; channel: string | undefined };

const QUOTED_OR_COMMENT = /((?:"[^"]*")+)|'[^']*'|--.*|\/\*[^]*?\*\//g;
const SET = /(?:^|;)\s*(?:SET\s(?!\s*LOCAL\b)|RESET\s)|\bset_config\b/i;
const LISTEN = /(?:^|;)\s*(UN)?LISTEN\s+(?:"((?:[^"]|"")+)"|([\w$]+)|\*)/gi;

/** Read from the text, so a SET or a LISTEN inside a function is not seen. */
export function sessionEffectsOf(sql: string): SessionEffect[] {
  const code = sql.replace(QUOTED_OR_COMMENT, ' $1');
  const effects: SessionEffect[] = SET.test(code) ? [{ kind: 'set' }] : [];
  for (const [, unlisten, quoted, bare] of code.matchAll(LISTEN)) {
    const channel = quoted?.replaceAll('""', '"') ?? bare?.toLowerCase();
    if (unlisten) effects.push({ kind: 'unlisten', channel });
    else if (channel !== undefined) effects.push({ kind: 'listen', channel });
  }
  return effects;
}
