import { ApiResponse } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import Negotiator from 'negotiator';
import { z } from 'zod';
import { formatReceipt } from '#anchor';
import { anchorJson, type Anchor } from './anchor-json.js';
import { JSON_TEXT, TEXT } from './http/headers.js';
import { openApiSchema, TEXT_CONTENT } from './http/openapi.js';

export const anchorSchema = z.object({
  index: z.int().min(0),
  time: z.string().describe("ISO 8601, by the log's clock"),
  recorder: z.string(),
  run: z.string().optional(),
  events: z.int().min(0).optional().describe('Present on a mark'),
  root: z.string(),
  manifest: z.string().optional(),
  entry: z.string().describe('The leaf. Believe this, once proved, and not the members beside it'),
  inclusion: z.array(z.string()).describe("Hashes in base64, from the leaf's sibling upwards"),
  checkpoint: z.string().describe('A signed note'),
});

export function ApiAnchor(status: number, description: string): MethodDecorator {
  return ApiResponse({
    status,
    description: `${description}. With \`Accept: text/plain\`, its receipt`,
    content: { 'application/json': { schema: openApiSchema(anchorSchema) }, ...TEXT_CONTENT },
  });
}

/** As JSON, or as a receipt if the request prefers text. */
export function sendAnchor(reply: FastifyReply, status: number, anchor: Anchor): void {
  reply.code(status).header('vary', 'Accept');
  if (!prefersText(reply.request.headers.accept)) {
    reply.type(JSON_TEXT).send(anchorJson(anchor));
    return;
  }
  const inclusion = (JSON.parse(`[${anchor.inclusion}]`) as string[]).map((hash) =>
    Buffer.from(hash, 'base64'),
  );
  reply.type(TEXT).send(formatReceipt({ ...anchor, inclusion }));
}

export function prefersText(accept: string | undefined): boolean {
  if (accept === undefined || !/text\//i.test(accept)) return false;
  return new Negotiator({ headers: { accept } }).mediaType([JSON_TEXT, TEXT]) === TEXT;
}
