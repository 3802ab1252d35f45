import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { Counter } from 'prom-client';
import { LineThrottle, logger } from '#service';
import type { Metrics } from '../ops/metrics.js';
import { Problem, PROBLEM_STATUS, type ProblemCode } from './problem.js';
import { routeSettingsOf } from './route-options.js';
import { toProblem } from './to-problem.js';

const PROBLEM_TYPE = 'application/problem+json; charset=utf-8';
const DISCARD_MS = 5000;

/** Sends, counts and logs every refusal. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  private readonly refusals: Counter<'code'>;
  /** One for each code, so that a flood of one does not hide another. */
  private readonly throttles = new Map<ProblemCode, LineThrottle>();

  constructor(metrics: Metrics) {
    const code = Object.keys(PROBLEM_STATUS);
    this.refusals = metrics.counter('refusals_total', 'Requests that were refused or failed.', { code });
  }

  catch(error: unknown, host: ArgumentsHost): void {
    this.send(host.switchToHttp().getResponse<FastifyReply>(), error);
  }

  send(reply: FastifyReply, error: unknown): void {
    const { request } = reply;
    const problem = toProblem(error, request.routeOptions.bodyLimit);
    this.record(problem, request.routeOptions.url);
    reply.code(problem.status);
    if (problem.retryAfter !== undefined) reply.header('retry-after', problem.retryAfter);
    if (problem.code === 'unauthorized') reply.header('www-authenticate', 'Bearer');
    if (problem.code === 'too_large' || problem.code === 'too_many_bytes') closeAfterReading(request.socket);
    const { sendProblem } = routeSettingsOf(request);
    if (sendProblem) sendProblem(reply, problem);
    else reply.type(PROBLEM_TYPE).send(JSON.stringify(problem));
  }

  /** For what Node refuses before there is a request. */
  answerClientError(error: NodeJS.ErrnoException, socket: Duplex): void {
    if (socket.writable && error.code !== 'ECONNRESET') {
      const problem = clientProblem(error.code);
      this.record(problem);
      const body = JSON.stringify(problem);
      socket.write(
        `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}\r\nContent-Type: ${PROBLEM_TYPE}\r\n` +
          `Connection: close\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
      );
    }
    socket.destroy();
  }

  /** The route as it is declared, since the path holds a run's id; and no detail, which may quote the request. */
  private record({ code, status, cause }: Problem, route?: string): void {
    this.refusals.inc({ code });
    if (!this.throttles.has(code)) this.throttles.set(code, new LineThrottle());
    const omitted = this.throttles.get(code)!.take();
    if (omitted === undefined) return;
    if (status < 500) logger.info({ route, status, code, ...omitted }, 'a request was refused');
    else logger.error({ route, status, code, err: cause, ...omitted }, 'a request failed');
  }
}

/**
 * Node closes as soon as it has replied. A client that reads only once it has sent all, as Python's does, would see a
 * broken pipe in place of the refusal, and try again. So the rest of its body is discarded for a while.
 */
function closeAfterReading(socket: Socket): void {
  socket.destroySoon = () => {
    socket.end();
    setTimeout(() => socket.destroy(), DISCARD_MS).unref();
  };
}

function clientProblem(code: string | undefined): Problem {
  if (code === 'HPE_HEADER_OVERFLOW')
    return new Problem('headers_too_large', 'the URL and headers exceed 16 KiB');
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT')
    return new Problem('request_timeout', 'the request arrived too slowly');
  return new Problem('invalid_request', 'the request is not valid HTTP');
}
