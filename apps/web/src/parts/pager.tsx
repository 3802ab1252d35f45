import type { ComponentChildren, VNode } from 'preact';

interface PagerProps {
  readonly position: string;
  readonly onBack?: () => void;
  readonly onNext?: () => void;
  /** Shown even with nowhere to go, as while a page is on its way. */
  readonly always?: boolean;
  readonly children?: ComponentChildren;
}

/** A button with nowhere to go is not `disabled`, which would drop the keyboard's place. */
export function Pager({ position, onBack, onNext, always, children }: PagerProps): VNode | null {
  if (!onBack && !onNext && !always) return null;
  return (
    <div class="pager">
      <span class="muted" aria-live="polite">
        {position}
      </span>
      {children}
      <button aria-disabled={!onBack} onClick={onBack}>
        Previous
      </button>
      <button aria-disabled={!onNext} onClick={onNext}>
        Next
      </button>
    </div>
  );
}
