// A suite is a function of a Bench. They run in this order.
import { audit } from './audit.js';
import { batch } from './batch.js';
import { collector } from './collector.js';
import { embedded } from './embedded.js';
import { hidden } from './hidden.js';
import { hook } from './hook.js';
import { instances } from './instances.js';
import { latency } from './latency.js';
import { limit } from './limit.js';
import { marks } from './marks.js';
import { monitor } from './monitor.js';
import { otlp } from './otlp.js';
import { recent } from './recent.js';
import { recorder, runs } from './recorder.js';
import { restore } from './restore.js';
import { scale } from './scale.js';
import { signed } from './signed.js';
import { signer } from './signer.js';
import { throughput } from './throughput.js';
import { verify } from './verify.js';
import { witnesses } from './witnesses.js';

export const DEFAULT_SUITES = {
  latency,
  throughput,
  limit,
  batch,
  signed,
  signer,
  marks,
  instances,
  embedded,
  witnesses,
  verify,
  monitor,
  recent,
  restore,
  recorder,
  hidden,
  runs,
  hook,
  collector,
  otlp,
};

/** These run only when named. */
export const LONG_SUITES = { scale, audit };
