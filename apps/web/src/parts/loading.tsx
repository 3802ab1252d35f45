import type { VNode } from 'preact';
import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import { sentence } from './format.js';
import { Text } from './text.js';

export interface Load<Value> {
  readonly value?: Value;
  readonly error?: Error;
  readonly retry: () => void;
}

/**
 * The result of `load`. When an input changes it is dropped at once, so that nothing shows as proved under another
 * trust file. When `revision` changes it stays until the next has come.
 */
export function useLoad<Value>(
  load: () => Promise<Value>,
  inputs: unknown[],
  revision?: unknown,
): Load<Value> {
  const [attempt, setAttempt] = useState(0);
  const question = useMemo(() => ({}), [...inputs, attempt]);
  const [answer, setAnswer] = useState<{ question: object; value?: Value; error?: Error }>();
  const turns = useRef({ started: 0, shown: 0 }).current;
  useEffect(() => {
    const turn = ++turns.started;
    const show = (result: { value?: Value; error?: Error }): void => {
      if (turn < turns.shown) return;
      turns.shown = turn;
      setAnswer({ question, ...result });
    };
    load().then(
      (value) => show({ value }),
      (error: Error) => show({ error }),
    );
  }, [question, revision]);
  return { ...(answer?.question === question && answer), retry: () => setAttempt(attempt + 1) };
}

/** What stands in for a value that has not come. */
export function Pending({ load: { error, retry } }: { load: Load<unknown> }): VNode {
  return error ? <Failure error={error} onRetry={retry} /> : <Busy>Asking the log…</Busy>;
}

export function Busy({ children }: { children: string }): VNode {
  return (
    <p class="busy" role="status">
      {children}
    </p>
  );
}

export function Failure({ error, onRetry }: { error: Error; onRetry?: () => void }): VNode {
  return (
    <div class="notice bad" role="alert">
      <p>
        <Text>{sentence(error.message)}</Text>
      </p>
      {onRetry && <button onClick={onRetry}>Try again</button>}
    </div>
  );
}
