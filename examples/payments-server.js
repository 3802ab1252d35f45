// An MCP server that knows nothing of Holdfast.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const server = new McpServer({ name: 'payments', version: '1.0.0' });

server.registerTool(
  'payments.refund',
  { description: 'Refunds an order', inputSchema: { order: z.number(), amount: z.number() } },
  ({ order, amount }) => ({ content: [{ type: 'text', text: `Refunded ${amount} for order ${order}.` }] }),
);

await server.connect(new StdioServerTransport());
