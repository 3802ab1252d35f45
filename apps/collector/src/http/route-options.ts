import { RouteConfig } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Problem } from './problem.js';

export interface RouteSettings {
  /** In bytes as they are sent. */
  readonly bodyLimit?: number;
  readonly needsNoToken?: boolean;
  /** For a protocol with errors of its own. It gets every refusal, with the status and Retry-After set already. */
  readonly sendProblem?: (reply: FastifyReply, problem: Problem) => void;
}

/** What must be known of a route before its body is read, and so before Nest has a say. */
export function RouteOptions(settings: RouteSettings): MethodDecorator {
  return RouteConfig(settings);
}

export function routeSettingsOf(request: FastifyRequest): RouteSettings {
  return (request.routeOptions.config ?? {}) as RouteSettings;
}
