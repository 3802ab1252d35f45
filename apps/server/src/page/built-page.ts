import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { FastifyReply } from 'fastify';
import { acceptsGzip, etagOf, isUnchanged } from '../http/headers.js';
import { PACKAGE_FOLDER } from '../manifest.js';

interface Contents {
  readonly html: Buffer;
  readonly gzipped: Buffer;
  readonly etag: string;
  readonly policy: string;
}

/** One file of dist/web, with the security policy that holds its hashes. It is read when first asked for. */
export class BuiltPage {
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
    const path = join(PACKAGE_FOLDER, 'dist/web', this.name);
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
