import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { Config } from '../config.js';
import { bearerToken } from '../http/headers.js';
import { Problem } from '../http/problem.js';
import { Trouble } from '../trouble.js';
import { readAdminTokens } from './admin-tokens.js';
import { hashToken } from './token.js';

@Injectable()
export class AdminGuard implements CanActivate {
  private readonly trouble = new Trouble('the admin tokens cannot be read, so /admin refuses everyone');

  constructor(private readonly config: Config) {
    readAdminTokens(config.adminTokenFile);
  }

  canActivate(context: ExecutionContext): boolean {
    const token = bearerToken(context.switchToHttp().getRequest<FastifyRequest>());
    // Hashes are compared, so the time this takes says nothing of the token.
    if (token && this.tokens().map(hashToken).includes(hashToken(token))) return true;
    throw new Problem(
      'unauthorized',
      'this route needs an admin token, from admin.token in the data folder or HOLDFAST_ADMIN_TOKEN_FILE',
    );
  }

  /** Read for each request: a token stops working the moment that it leaves the file. */
  private tokens(): string[] {
    try {
      return readAdminTokens(this.config.adminTokenFile);
    } catch (error) {
      this.trouble.report(error);
      return [];
    }
  }
}
