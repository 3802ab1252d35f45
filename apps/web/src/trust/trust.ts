import { useState } from 'preact/hooks';
import { parseTrustFile, type TrustFile } from '#tlog';
import { ifStorageWorks } from '../parts/storage.js';

export interface Trust {
  readonly text: string;
  readonly file: TrustFile;
  /** Of the file that the user chose. Without it, this is what the log proposes for itself. */
  readonly name?: string;
}

type Kept = Omit<Trust, 'file'>;

export function readTrust(text: string, name?: string): Trust {
  const file = { ...parseTrustFile(text), name };
  if (file.logs.length === 0) throw new Error('the trust file lists no log, so it would accept nothing');
  return { text, file, name };
}

/** The user's trust files, kept for this log so that a reload does not fall back on the log's own word. */
export function useKeptTrust(logUrl: string): [readonly Trust[], (trust: readonly Trust[]) => void] {
  const key = `holdfast/trust/v1 ${logUrl}`;
  const [trust, setTrust] = useState<readonly Trust[]>(
    () =>
      ifStorageWorks(() => {
        // One file alone may be kept without a list.
        const kept = JSON.parse(localStorage.getItem(key) ?? '[]') as Kept | Kept[];
        return [kept].flat().map(({ text, name }) => readTrust(text, name));
      }) ?? [],
  );
  const choose = (chosen: readonly Trust[]): void => {
    setTrust(chosen);
    // If this fails the choice lasts until a reload, and the page then says whose key it has.
    ifStorageWorks(() => {
      localStorage.removeItem(key);
      if (chosen.length > 0)
        localStorage.setItem(key, JSON.stringify(chosen.map(({ name, text }) => ({ name, text }))));
    });
  };
  return [trust, choose];
}
