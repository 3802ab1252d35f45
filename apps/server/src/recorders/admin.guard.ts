import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { StartupError } from '#service';
import { DataFolder } from '../data-folder/data-folder.js';
import { bearerToken } from '../http/headers.js';
import { Problem } from '../http/problem.js';
import { hashToken } from './token.js';

const MIN_TOKEN_LENGTH = 32;

@Injectable()
export class AdminGuard implements CanActivate {
  private readonly tokenHash: string;

  constructor(files: DataFolder) {
    const token = files.read('admin.token')?.trim() ?? '';
    if (token.length < MIN_TOKEN_LENGTH) {
      throw new StartupError(
        'invalid_configuration',
        `${files.path('admin.token')} must hold at least ${MIN_TOKEN_LENGTH} characters; delete it to get a new token`,
      );
    }
    this.tokenHash = hashToken(token);
  }

  canActivate(context: ExecutionContext): boolean {
    // Hashes are compared, so the time this takes says nothing of the token.
    if (hashToken(bearerToken(context.switchToHttp().getRequest<FastifyRequest>()) ?? '') === this.tokenHash)
      return true;
    throw new Problem(
      'unauthorized',
      'this route needs the admin token, from admin.token in the data folder',
    );
  }
}
