import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { Icon } from './icon.js';

type FrameProps = Record<'tools' | 'trust' | 'footer' | 'children', ComponentChildren>;

export function Frame({ tools, trust, footer, children }: FrameProps): VNode {
  return (
    <>
      <header>
        <div class="column">
          <span class="brand">
            <Icon name="anchor" />
            Holdfast
          </span>
          {tools}
        </div>
      </header>
      {trust}
      <main class="column" tabIndex={-1}>
        {children}
      </main>
      <footer class="column">{footer}</footer>
    </>
  );
}

/** A view's heading, which names the tab too. */
export function Heading({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  useEffect(() => void (document.title = `${title} · Holdfast`), [title]);
  return <h1>{children ?? title}</h1>;
}
