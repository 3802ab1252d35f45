import { All, Controller, Module } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { Problem } from '../http/problem.js';

@ApiExcludeController()
@Controller()
class ReadOnlyController {
  @All(['roots', 'roots/batch', 'admin/*'])
  refuse(): never {
    throw new Problem(
      'read_only',
      'this instance is read-only: the log is retired, or takes writes at another address',
    );
  }
}

/** Stands in for the routes that need the log's key. */
@Module({ controllers: [ReadOnlyController] })
export class ReadOnlyModule {}
