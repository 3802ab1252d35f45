import { useRef, useState } from 'preact/hooks';
import { areOnlyProofs, nameLoneReceipt, withMore, without, type Files, type Given } from './given.js';

/** Reads what was dropped or chosen. `onFound` gets the count so far, and throws once it is of no use to go on. */
export type ReadFiles = (onFound: (count: number) => void) => Promise<Files>;

interface State {
  readonly given?: Given;
  /** While a drop is being read: the files found so far. */
  readonly found?: number;
  readonly error?: Error;
}

interface GivenFiles extends State {
  readonly take: (read: ReadFiles) => void;
  /** With no name, all of it. */
  readonly remove: (name?: string) => void;
}

/** What was there goes as soon as more is given, and a slow drop never replaces a later one. */
export function useGiven(): GivenFiles {
  const [state, setState] = useState<State>({});
  const latest = useRef<{ outcome: Promise<State>; files?: Files }>({ outcome: Promise.resolve({}) });
  // Counts the drops that have made all earlier ones needless.
  const fresh = useRef(0);

  const take = (read: ReadFiles): void => {
    const before = latest.current;
    const startedAt = fresh.current;
    const onFound = (found: number): void => {
      if (latest.current === turn) setState({ found });
      else if (fresh.current !== startedAt) throw new Error('something else was given since');
    };
    const combine = async (files: Files): Promise<State> => {
      const isAddition = areOnlyProofs(files);
      if (!isAddition && latest.current === turn) fresh.current++;
      turn.files = files;
      // Only proofs wait for a slow drop, since they belong to it.
      const needsBefore = isAddition || (before.files !== undefined && areOnlyProofs(before.files));
      return { given: withMore(needsBefore ? (await before.outcome).given : undefined, files) };
    };
    const turn: typeof before = {
      outcome: read(onFound)
        .then(nameLoneReceipt)
        .then(combine)
        .catch((error: Error) => ({ error })),
    };
    latest.current = turn;
    setState({ found: 0 });
    void turn.outcome.then((outcome) => latest.current === turn && setState(outcome));
  };

  const remove = (name?: string): void => {
    const given = name === undefined ? undefined : without(state.given!, name);
    latest.current = { outcome: Promise.resolve({ given }), files: given?.files };
    setState({ given });
  };
  return { ...state, take, remove };
}
