export { PROTOCOLS } from './agents/index.js';
export { isRequest } from './agents/input.js';
export { collectorDestination, collectorUrl } from './collector/client.js';
export {
  AGENT_NAMES,
  HookEventError,
  type AgentName,
  type HookProtocol,
  type HookReply,
  type RecordedEvent,
} from './event.js';
export { workInBackground } from './folder/background.js';
export { folderDestination, type ReadPolicy } from './folder/record.js';
export { sealConversations } from './folder/sealing.js';
export { Hook, type Destination } from './hook.js';
export { MAX_EVENT_BYTES } from './input.js';
export { checkRunPrefix, runLabels, runName } from './names.js';
export {
  nextRunNotice,
  recordEvent,
  requireHiding,
  whyRunMustEnd,
  type Recorded,
  type StepEvent,
} from './record-event.js';
