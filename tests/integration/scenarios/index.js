// What every deployment must do, on every transport. The same suite runs against one process on
// each broker and against a cluster.
import { before, describe, test } from 'node:test';
import { suiteOwner, TRANSPORTS } from '../support/index.js';
import { STOCK_TRANSPORTS } from '../support/stock.js';
import * as channels from './channels.js';
import * as echo from './echo.js';
import * as presence from './presence.js';
import * as pusherJs from './pusher-js.js';
import * as users from './users.js';

/** The settings that the scenarios rely on. */
export const SCENARIO_SETTINGS = { 'client-events': true, 'subscription-counts': true, history: 'kept-*' };

const GROUPS = [
  {
    client: 'raw',
    transports: TRANSPORTS,
    scenarios: { ...channels.scenarios, ...presence.scenarios, ...users.scenarios },
  },
  { client: 'pusher-js', transports: STOCK_TRANSPORTS, scenarios: pusherJs.scenarios },
  { client: 'laravel-echo', transports: STOCK_TRANSPORTS, scenarios: echo.scenarios },
];

/** Declares the suite. `start(owner)` resolves to the Endpoint that all its tests share. */
export function describeScenarios(title, start) {
  describe(title, { concurrency: 8 }, () => {
    const owner = suiteOwner();
    let server;
    before(async () => (server = await start(owner)));
    for (const { client, transports, scenarios } of GROUPS) {
      for (const transport of transports) {
        for (const [name, scenario] of Object.entries(scenarios)) {
          test(`${client} over ${transport}: ${name}`, (t) => scenario(t, server, transport));
        }
      }
    }
  });
}
