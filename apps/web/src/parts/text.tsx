import type { ComponentChildren, VNode } from 'preact';
import { layOut, splitUnseen, type Piece } from './text-layout.js';

/**
 * Text from a bundle, a log or a file's name. Right-to-left text reads from the right and moves nothing around it.
 * What would not show, or would move its neighbours, is spelled out.
 */
export function Text({ children }: { children: string }): VNode {
  return <bdi dir="ltr">{layOut(children).map(draw)}</bdi>;
}

function draw(piece: Piece): ComponentChildren {
  if (typeof piece !== 'string') return <bdi dir={piece.dir}>{piece.pieces.map(draw)}</bdi>;
  return splitUnseen(piece).map((part, i) =>
    i % 2 === 0 ? (
      part
    ) : (
      <bdi dir="ltr" class="code-point">
        {Array.from(part, codePoint).join(' ')}
      </bdi>
    ),
  );
}

function codePoint(character: string): string {
  return `U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}`;
}
