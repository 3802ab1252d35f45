import { useState } from 'preact/hooks';
import { parseTrustFile, type TrustFile } from '#tlog';

export interface Trust {
  readonly text: string;
  readonly file: TrustFile;
  /** Of the file that the user chose. Without it, this is what the log proposes for itself. */
  readonly name?: string;
}

export function readTrust(text: string, name?: string): Trust {
  const file = parseTrustFile(text);
  if (file.logs.length === 0) throw new Error('the trust file lists no log, so it would accept nothing');
  return { text, file, name };
}

/** The user's trust file, kept for this log so that a reload does not fall back on the log's own word. */
export function useKeptTrust(logUrl: string): [Trust | undefined, (trust: Trust | undefined) => void] {
  const key = `holdfast/trust/v1 ${logUrl}`;
  const [trust, setTrust] = useState(() =>
    ifStorageWorks(() => {
      const kept = JSON.parse(localStorage.getItem(key) ?? 'null') as Omit<Trust, 'file'> | null;
      return kept ? readTrust(kept.text, kept.name) : undefined;
    }),
  );
  const choose = (chosen: Trust | undefined): void => {
    setTrust(chosen);
    ifStorageWorks(() => {
      localStorage.removeItem(key);
      if (chosen) localStorage.setItem(key, JSON.stringify({ name: chosen.name, text: chosen.text }));
    });
  };
  return [trust, choose];
}

/** A browser may forbid storage. The choice then lasts until a reload, and the page says whose key it has. */
function ifStorageWorks<Value>(use: () => Value): Value | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
