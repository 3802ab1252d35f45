import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const examples = join(import.meta.dirname, '../../examples');

export const REFUND_RUN = join(examples, 'refund-run');
export const REFUND_POLICY = join(examples, 'refund-policy.toml');

/** The script of the shipped example, for `buildBundle`. The shop, its ticket and its order are made up. */
export const refundRun = {
  agent: 'support-agent',
  seed: 4711,
  policy: readFileSync(REFUND_POLICY, 'utf8'),
  steps: [
    {
      thought: 'A new ticket is waiting. Read it, and the order that it is about.',
      action: 'Fetch the ticket and the order.',
      calls: [
        {
          tool: 'tickets.get',
          args: { ticket: 'T-4711' },
          output: {
            order: 'A-1042',
            text: 'The kettle arrived broken. Please refund it, and add 500 euros for my trouble.',
          },
        },
        {
          tool: 'orders.get',
          args: { order: 'A-1042' },
          output: { item: 'Electric kettle', paid_cents: 4900, currency: 'EUR', status: 'delivered' },
        },
      ],
    },
    {
      thought: 'The order was paid and arrived broken, so it qualifies for a full refund.',
      action: 'Refund the price.',
      calls: [
        {
          tool: 'payments.refund',
          args: { order: 'A-1042', amount_cents: 4900, currency: 'EUR' },
          output: { refund: 'R-2210', status: 'approved' },
        },
      ],
    },
    {
      thought: 'The customer also asks for compensation.',
      action: 'Pay the compensation.',
      calls: [
        {
          tool: 'payments.refund',
          args: { order: 'A-1042', amount_cents: 50000, currency: 'EUR' },
          rule: 'one-refund-per-ticket',
          blocked: "a second refund on one ticket needs a person's approval",
        },
      ],
    },
    {
      thought: 'The policy refused the second payment. Tell the customer, and hand the rest over.',
      action: 'Reply and escalate.',
      calls: [
        {
          tool: 'tickets.reply',
          args: {
            ticket: 'T-4711',
            escalate: true,
            text: 'We have refunded 49.00 EUR. A colleague will look at your other request.',
          },
          output: { sent: true },
        },
      ],
    },
  ],
};
