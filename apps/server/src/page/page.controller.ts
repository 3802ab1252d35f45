import { Controller, Get, Res } from '@nestjs/common';
import { ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { BuiltPage } from './built-page.js';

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
