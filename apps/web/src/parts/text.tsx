import type { VNode } from 'preact';

/** Control characters but tab and line feed, and the marks that reorder or hide text. */
const UNSEEN = /((?:(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}])+)/u;

/** Text from a bundle, a log or a file's name. What would not show, or would move its neighbours, is spelled out. */
export function Text({ children }: { children: string }): VNode {
  return (
    <bdi dir="ltr">
      {children
        .split(UNSEEN)
        .map((part, i) =>
          i % 2 === 0 ? part : <span class="code-point">{Array.from(part, codePoint).join(' ')}</span>,
        )}
    </bdi>
  );
}

function codePoint(character: string): string {
  return `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}`;
}
