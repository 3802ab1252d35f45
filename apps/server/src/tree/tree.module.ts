import { Module, type DynamicModule } from '@nestjs/common';
import { Halt } from './halt.js';
import { HeadWatch } from './head-watch.js';
import { LogHead } from './log-head.js';
import { ReadOnlyHead } from './read-only-head.js';
import { SigningHead } from './signing-head.js';
import { StoredTiles } from './stored-tiles.js';

@Module({})
export class TreeModule {
  static forRoot(readOnly: boolean): DynamicModule {
    const head = readOnly ? ReadOnlyHead : SigningHead;
    const providers = [Halt, StoredTiles, head, { provide: LogHead, useExisting: head }];
    return {
      module: TreeModule,
      global: true,
      providers: readOnly ? providers : [...providers, HeadWatch],
      exports: providers,
    };
  }
}
