import type { VNode } from 'preact';
import { Fact, Panel } from '../parts/panel.js';

/** Shown until there is a bundle, so that what will be sent is known before it is. */
export function Explanation({ canAskLog }: { canAskLog: boolean }): VNode {
  return (
    <>
      <Panel title="What is checked">
        <dl class="facts">
          <Fact name="Files">Each has the hash that the bundle’s manifest gives.</Fact>
          <Fact name="Root">The steps and calls give the root that the bundle states.</Fact>
          <Fact name="Seal">A trusted log holds that root.</Fact>
          <Fact name="Demands">It is the run that you name, if you name one.</Fact>
          <Fact name="Marks">What was logged while the run went on agrees with the bundle.</Fact>
          <Fact name="Values">Each hidden value that is shown is the one that was sealed.</Fact>
        </dl>
      </Panel>
      <Panel title="What is sent">
        {canAskLog ? (
          <dl class="facts">
            <Fact name="No receipt">
              The log is asked for the seal. It is sent the root, the root that the bundle states if that is
              another, at times the manifest’s hash, the seal’s recorder, and the recorder and run that you
              name.
            </Fact>
            <Fact name="A receipt">Nothing, unless it falls short of your trust file or your demands.</Fact>
            <Fact name="Marks">
              Unless their proofs came along, as in an export, they are fetched by their numbers, and by the
              seal’s recorder and run.
            </Fact>
          </dl>
        ) : (
          <p>Nothing. This file cannot reach a network, so the bundle needs its receipt.</p>
        )}
        <p class="hint">When you choose a folder your browser may say “upload”, but no file leaves it.</p>
      </Panel>
    </>
  );
}
