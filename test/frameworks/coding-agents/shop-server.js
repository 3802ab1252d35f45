// An MCP server for the agents to call.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const server = new McpServer({ name: 'shop', version: '1.0.0' });
server.registerTool('track', { inputSchema: { order: z.number() } }, ({ order }) => {
  if (order !== 4711) throw new Error(`no order ${order}`);
  return { content: [{ type: 'text', text: 'at the depot' }] };
});
await server.connect(new StdioServerTransport());
