import { freePort } from '../../integration/support/process.js';
import { built } from '../runner/tools.js';
import { UWebSockets } from './uwebsockets.js';

/** It takes the same requests as the uWebSockets peer, for one channel a subscriber. */
export class Floor extends UWebSockets {
  static label = 'floor';
  static version = null;

  async start(owner) {
    this.port = await freePort();
    await this.launch(owner, built('bench-floor'), [String(this.port)]);
  }
}
