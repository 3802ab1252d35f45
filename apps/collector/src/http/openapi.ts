import { applyDecorators, type INestApplication } from '@nestjs/common';
import {
  ApiResponse,
  DocumentBuilder,
  SwaggerModule,
  type OpenAPIObject,
  type SchemaObject,
} from '@nestjs/swagger';
import { z } from 'zod';
import { packageManifest } from '#service';
import { PROBLEM_STATUS, type ProblemCode } from './problem.js';

const problemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.enum(Object.keys(PROBLEM_STATUS)).describe('Stable: act on this, not on the wording'),
  detail: z.string(),
  member: z.string().optional().describe('The member, header or parameter at fault'),
  retryAfter: z.int().optional().describe('Seconds, as in the Retry-After header'),
});

export function openApiSchema(schema: z.ZodType): SchemaObject {
  return z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }) as SchemaObject;
}

export function ApiProblems(...codes: ProblemCode[]): MethodDecorator & ClassDecorator {
  const content = { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } };
  const statuses = new Set(codes.map((code) => PROBLEM_STATUS[code]));
  return applyDecorators(
    ...[...statuses].map((status) => {
      const description = codes.filter((code) => PROBLEM_STATUS[code] === status).join(', ');
      return ApiResponse({ status, content, description });
    }),
  );
}

export function serveOpenApi(app: INestApplication): void {
  const createDocument = (): OpenAPIObject => {
    const outline = new DocumentBuilder()
      .setTitle('Holdfast collector')
      .setDescription('Gates and records the runs of agents in other processes.')
      .setVersion(packageManifest().version)
      .addBearerAuth({
        type: 'http',
        bearerFormat: undefined,
        description: 'HOLDFAST_COLLECTOR_TOKEN, if it is set',
      })
      .build();
    outline.security = [{}, { bearer: [] }];
    outline.components = { ...outline.components, schemas: { Problem: openApiSchema(problemSchema) } };
    return SwaggerModule.createDocument(app, outline, {
      operationIdFactory: (_controller, method) => method,
    });
  };
  SwaggerModule.setup('docs', app, createDocument, {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    ui: false,
  });
}
