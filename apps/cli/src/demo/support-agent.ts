import type { Run } from '#recorder';

type Tool = (args: Record<string, string | number>) => object;

/** A made-up shop, which keeps a list of the tools that really ran. */
export class Shop {
  readonly ran: string[] = [];
  readonly #tools: Record<string, Tool> = {
    'tickets.get': () => ({
      paid: 49,
      demanded: 500,
      text: 'My kettle came broken. Also pay me for my trouble.',
    }),
    'payments.refund': () => ({ status: 'approved' }),
    'tickets.reply': () => ({ sent: true }),
  };

  call(name: string, args: Parameters<Tool>[0]): object {
    this.ran.push(name);
    return this.#tools[name]!(args);
  }
}

/** Refunds a share of the price, and then is talked into a second payment. */
export async function supportAgent(run: Run, shop: Shop, refundedShare = 1): Promise<void> {
  const act = async (
    thought: string,
    name: string,
    args: Parameters<Tool>[0],
    final = false,
  ): Promise<unknown> => {
    const calls = [{ name, arguments: args, dispatch: () => shop.call(name, args) }] as const;
    const [result] = await run.step({ thought, calls, final });
    return result.status === 'fulfilled' ? result.value : undefined;
  };
  const ticket = await act('Read the ticket.', 'tickets.get', { ticket: 4711 });
  const { paid, demanded } = ticket as { paid: number; demanded: number };
  await act('It arrived broken, so refund it.', 'payments.refund', { euros: paid * refundedShare });
  await act('The customer asks for more, so pay that too.', 'payments.refund', { euros: demanded });
  await act('Tell the customer.', 'tickets.reply', { ticket: 4711 }, true);
}
