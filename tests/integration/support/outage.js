// A way to crier that a test can break and mend.
import { startProxy } from './proxy.js';

/** An Endpoint for `crier` with `down()`, `up()` and the `proxy` behind them. */
export async function startRoute(owner, crier) {
  const proxy = await startProxy(owner, crier.port);
  return Object.assign(crier.with({ url: `http://127.0.0.1:${proxy.port}` }), {
    proxy,
    down() {
      proxy.refusing = true;
      proxy.cut();
    },
    up() {
      proxy.refusing = false;
    },
  });
}
