import { useEffect, useState } from 'preact/hooks';

/** As often as an idle log's cosignatures are renewed, where its witnesses allow. */
const REFRESH_MS = 10_000;

/** Counts up while the tab is in sight, and when it comes back. */
export function useTick(): number {
  const [tick, setTick] = useState(0);
  useEffect(() => {
    const advance = (): void => setTick((count) => (document.hidden ? count : count + 1));
    const timer = setInterval(advance, REFRESH_MS);
    document.addEventListener('visibilitychange', advance);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', advance);
    };
  }, []);
  return tick;
}
