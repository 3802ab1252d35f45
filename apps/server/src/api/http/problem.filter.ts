import { STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { LogError } from '../../log/errors.js';
import { DatabaseUnavailableError } from '../../storage/connections.js';
import { Problem } from './problem.js';
import { loggedRequestOf, RequestLogger } from './request-logger.js';

const PROBLEM_TYPE = 'application/problem+json; charset=utf-8';

@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly requestLogger: RequestLogger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    sendProblem(this.requestLogger, host.switchToHttp().getResponse<FastifyReply>(), error);
  }
}

export function sendProblem(requestLogger: RequestLogger, reply: FastifyReply, error: unknown): void {
  const problem = toProblem(error, reply.request.routeOptions.bodyLimit);
  requestLogger.refused(loggedRequestOf(reply), problem);
  // Headers meant for the answer that failed must not stick to the error.
  reply.removeHeader('content-encoding').removeHeader('etag');
  reply.code(problem.status).headers(problemHeaders(problem)).send(JSON.stringify(problem));
}

export function problemHeaders({ code, retryAfter }: Problem): Record<string, string | number> {
  return {
    'cache-control': 'no-store',
    'content-type': PROBLEM_TYPE,
    ...(retryAfter !== undefined && { 'retry-after': retryAfter }),
    ...(code === 'unauthorized' && { 'www-authenticate': 'Bearer' }),
    ...(code === 'shutting_down' && { connection: 'close' }),
  };
}

/** For what Node refuses before there is a request. */
export function answerClientError(
  requestLogger: RequestLogger,
  error: NodeJS.ErrnoException,
  socket: Duplex,
): void {
  if (socket.writable) {
    const problem = clientProblem(error.code);
    const logged = requestLogger.begin(undefined);
    requestLogger.refused(logged, problem);
    requestLogger.answered(logged, problem.status);
    const body = JSON.stringify(problem);
    socket.write(
      `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}\r\nContent-Type: ${PROBLEM_TYPE}\r\n` +
        `X-Request-Id: ${logged.id}\r\nCache-Control: no-store\r\n` +
        `Connection: close\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`,
    );
  }
  socket.destroy();
}

function clientProblem(code: string | undefined): Problem {
  if (code === 'HPE_HEADER_OVERFLOW')
    return new Problem('headers_too_large', 'the URL and headers exceed 16 KiB');
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT')
    return new Problem('request_timeout', 'the request arrived too slowly');
  return new Problem('invalid_request', 'the request is not valid HTTP');
}

export function toProblem(error: unknown, bodyLimit?: number): Problem {
  if (error instanceof Problem) return error;
  if (error instanceof LogError) return new Problem(error.code, error.message);
  if (error instanceof DatabaseUnavailableError) {
    return new Problem(
      'database_unavailable',
      'the database is unreachable or busy; send the same request again',
      {
        cause: error.message,
      },
    );
  }
  const status =
    error instanceof HttpException ? error.getStatus() : (error as { statusCode?: number }).statusCode;
  if (status === 404) return new Problem('not_found', 'there is no such route; /docs lists them');
  if (status === 413) {
    return new Problem('too_large', `the body is larger than ${bodyLimit} bytes`);
  }
  if (status !== undefined && status < 500) return new Problem('invalid_request', (error as Error).message);
  return new Problem('internal_error', "the request failed; the server's log has the cause", {
    cause: error,
  });
}
