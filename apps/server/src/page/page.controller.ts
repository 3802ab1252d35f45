import { Controller, Get, Res } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { BuiltPage } from './built-page.js';

@ApiExcludeController()
@Controller()
export class PageController {
  private readonly page = new BuiltPage('index');
  private readonly verifier = new BuiltPage('verifier');

  @Get()
  readPage(@Res() reply: FastifyReply): void {
    this.page.send(reply);
  }

  @Get('verifier.html')
  downloadVerifier(@Res() reply: FastifyReply): void {
    this.verifier.send(reply.header('content-disposition', 'attachment; filename="holdfast-verifier.html"'));
  }
}
