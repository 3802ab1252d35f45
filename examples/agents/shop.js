// What the agents' tools do. Each effect is printed on stderr, so you can see that a replay has none.
import { setTimeout } from 'node:timers/promises';

async function act(effect) {
  if (process.env.SHOP === 'closed') throw new Error('the shop is closed');
  console.error(`shop: ${effect}`);
  await setTimeout(5);
}

/** As a payment provider's SDK returns it: not plain data. */
class Refund {
  constructor(order) {
    this.order = order;
    this.cents = 1999;
    this.receipt = new URL(`https://shop.example/refunds/${order}`);
  }
}

export async function* trackParcel({ order }) {
  for (const place of ['depot', 'van', 'door']) {
    await act(`traced ${order} to the ${place}`);
    yield { place };
  }
}

export async function refund({ order }) {
  await act(`refunded ${order}`);
  return new Refund(order);
}
