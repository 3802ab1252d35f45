import { formatVerifierKey, parseSignerKey, signCheckpoint, type SignerKey, type TreeHead } from '#tlog';

/** Signs checkpoints with the log's key, wherever that is kept. Only the publisher may call it on a log that exists. */
export abstract class Signer {
  abstract readonly verifierKey: string;

  /** Resolves to a signed note. The tree must be committed, and consistent with every checkpoint before it. */
  abstract sign(tree: TreeHead): Promise<string>;
}

/** A signer whose key is in this process. */
export class LocalSigner extends Signer {
  readonly verifierKey: string;
  private readonly key: SignerKey;

  constructor(keyText: string) {
    super();
    this.key = parseSignerKey(keyText);
    this.verifierKey = formatVerifierKey(this.key);
  }

  async sign(tree: TreeHead): Promise<string> {
    return signCheckpoint(tree, this.key);
  }
}
