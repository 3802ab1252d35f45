// The verifier that works from disk. It knows no log, and its security policy lets it reach none.
import { render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Frame } from './parts/frame.js';
import type { Trust } from './trust/trust.js';
import { TrustBar } from './trust/trust-bar.js';
import { VerifyView } from './verify/verify-view.js';

function Verifier(): VNode {
  // Never kept: files on a disk can share their storage, so another could plant a key there.
  const [trust, choose] = useState<readonly Trust[]>([]);
  return (
    <Frame
      tools={<span class="muted">Offline verifier</span>}
      trust={<TrustBar trust={trust} onChoose={choose} />}
      footer={
        <p>
          This file makes no request. A copy that came with the evidence is only as honest as its sender:
          compare it with one of your own.
        </p>
      }
    >
      <VerifyView trust={trust} />
    </Frame>
  );
}

render(<Verifier />, document.getElementById('page')!);
