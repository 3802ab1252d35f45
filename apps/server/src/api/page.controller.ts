import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Controller, Get, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { packageFolder } from '#service';
import { acceptsGzip, etagOf, isUnchanged } from './http/headers.js';

interface Contents {
  readonly html: Buffer;
  readonly gzipped: Buffer;
  readonly etag: string;
  readonly policy: string;
}

/** One file of dist/web, with the security policy that holds its hashes. It is read when first asked for. */
class BuiltPage {
  private contents?: Contents;

  constructor(private readonly name: string) {}

  send(reply: FastifyReply): void {
    const { html, gzipped, etag, policy } = (this.contents ??= this.read());
    reply.headers({
      etag,
      // A proxy that rewrote the page would break those hashes.
      'cache-control': 'no-cache, no-transform',
      // The page's own <meta> cannot forbid framing.
      'content-security-policy': `${policy}; frame-ancestors 'none'`,
      vary: 'Accept-Encoding',
    });
    if (isUnchanged(reply.request, etag)) return void reply.code(304).send();
    reply.type('text/html; charset=utf-8');
    if (acceptsGzip(reply.request)) reply.header('content-encoding', 'gzip').send(gzipped);
    else reply.send(html);
  }

  private read(): Contents {
    const path = join(packageFolder(), 'dist/web', this.name);
    const html = readFileSync(`${path}.html`);
    // Weak, since it stands for both encodings.
    return {
      html,
      gzipped: gzipSync(html),
      etag: `W/${etagOf(html)}`,
      policy: readFileSync(`${path}.csp`, 'utf8'),
    };
  }
}

const HTML_CONTENT = { 'text/html': { schema: { type: 'string' } } };

@ApiTags('page')
@ApiResponse({ status: 200, description: 'One HTML file, with an ETag', content: HTML_CONTENT })
@ApiResponse({ status: 304, description: 'Unchanged since If-None-Match' })
@Controller()
export class PageController {
  private readonly page = new BuiltPage('index');
  private readonly verifier = new BuiltPage('verifier');

  @Get()
  @ApiOperation({ summary: 'The web page, which shows the log and verifies bundles' })
  readPage(@Res() reply: FastifyReply): void {
    this.page.send(reply);
  }

  @Get('verifier.html')
  @ApiOperation({ summary: 'The offline verifier, as a download' })
  downloadVerifier(@Res() reply: FastifyReply): void {
    this.verifier.send(reply.header('content-disposition', 'attachment; filename="holdfast-verifier.html"'));
  }
}
