import { All, Controller, Module, type DynamicModule } from '@nestjs/common';
import { ApiExcludeController } from '@nestjs/swagger';
import { Authenticator } from './auth/authenticator.js';
import { CheckpointsController } from './checkpoints.controller.js';
import { EntriesController } from './entries.controller.js';
import { Problem } from './http/problem.js';
import { PageController } from './page.controller.js';
import { ProofsController } from './proofs.controller.js';
import { ProofsService } from './proofs.service.js';
import { RecordersController } from './recorders.controller.js';
import { RecordersService } from './recorders.service.js';
import { FastRoute, RootsController } from './roots.controller.js';
import { RootsService } from './roots.service.js';
import { ApiSettings } from './settings.js';
import { TilesController } from './tiles.controller.js';
import { TilesService } from './tiles.service.js';

/** Stands in for the routes that need the log's key. */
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

@Module({})
export class ApiModule {
  static forRoot(readOnly: boolean, settings: ApiSettings): DynamicModule {
    return {
      module: ApiModule,
      controllers: [
        ...(readOnly ? [ReadOnlyController] : [RootsController, RecordersController]),
        EntriesController,
        ProofsController,
        CheckpointsController,
        TilesController,
        PageController,
      ],
      providers: [
        { provide: ApiSettings, useValue: settings },
        ProofsService,
        TilesService,
        ...(readOnly ? [] : [RootsService, FastRoute, Authenticator, RecordersService]),
      ],
    };
  }
}
