import { blake3 } from '@noble/hashes/blake3.js';
import { expect, it } from 'vitest';
import { WitnessChain } from './chain.js';

it('keeps every state while events outgrow its buffers', () => {
  const sizes = [...Array(200).keys(), 1023, 1024, 1025, 5000, 3, 100_000];
  const chain = new WitnessChain('{}');
  const states = [Buffer.from(blake3(Buffer.from('COGITATOR/WITNESS/V1/INIT{}')))];
  for (const size of sizes) {
    const event = '😀'.repeat(size);
    const length = Buffer.alloc(8);
    length.writeBigUInt64BE(BigInt(4 * size));
    const parts = ['COGITATOR/WITNESS/V1/STEP', states.at(-1), '|LENGTH|', length, '|CONTENT|', event];
    states.push(Buffer.from(blake3(Buffer.concat(parts.map((part) => Buffer.from(part))))));
    chain.append(event);
  }
  expect(states.map((_, i) => chain.stateAt(i))).toEqual(states.map((state) => state.toString('hex')));
  expect([chain.stateAt(-1), chain.stateAt(states.length)]).toEqual([undefined, undefined]);
});
