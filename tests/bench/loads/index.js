import { ACCESS_LOADS } from './access.js';
import { CONNECTION_LOADS } from './connections.js';
import { FAN_OUT_LOADS } from './fan-out.js';
import { FRONT_DOOR_LOADS } from './front-door.js';
import { GATEWAY_LOADS } from './gateway.js';
import { HISTORY_LOADS } from './history.js';
import { HOOK_LOADS } from './hooks.js';
import { LATENCY_LOAD } from './latency.js';
import { MATRIX_LOAD } from './matrix.js';
import { PUBLISHING_LOADS } from './publishing.js';
import { RECEIPTS_LOAD } from './receipts.js';
import { SCALING_LOAD } from './scaling.js';
import { STATE_LOADS } from './state.js';
import { WITHDRAWAL_LOADS } from './withdrawals.js';

export const LOADS = [
  ...FAN_OUT_LOADS,
  LATENCY_LOAD,
  ...PUBLISHING_LOADS,
  ...CONNECTION_LOADS,
  ...FRONT_DOOR_LOADS,
  ...ACCESS_LOADS,
  ...WITHDRAWAL_LOADS,
  ...HISTORY_LOADS,
  ...STATE_LOADS,
  RECEIPTS_LOAD,
  SCALING_LOAD,
  ...GATEWAY_LOADS,
  ...HOOK_LOADS,
  MATRIX_LOAD,
];
