import * as bundle from 'holdfast/bundle';
import * as bundleNode from 'holdfast/bundle/node';
import * as client from 'holdfast/client';
import * as recorder from 'holdfast/recorder';
import cases from './cases.cjs';

cases(recorder, bundle, bundleNode, client);
