// Signs in, and keeps the page fresh.
import { call, explain, forgetSecret, hasSecret, keepSecret, Refusal } from './api.js';
import { byId, field, onSubmit, say } from './dom.js';
import { refreshMembers, stopWatching } from './inspector.js';
import { showOverview } from './overview.js';

const REFRESH_MS = 1000;

/** @type {Record<string, [string, string]>} */
const REDIS_STATES = {
  none: ['Embedded broker', 'good'],
  connected: ['Redis connected', 'good'],
  unreachable: ['Redis unreachable', 'bad'],
};

/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/** @param {boolean} isSignedIn */
function showPage(isSignedIn) {
  for (const id of ['main', 'sign-out', 'health', 'app']) byId(id).hidden = !isSignedIn;
  byId('sign-in').hidden = isSignedIn;
}

/** @param {string} problem */
function signOut(problem) {
  forgetSecret();
  stopWatching();
  showPage(false);
  byId('sign-in-problem').textContent = problem;
  field('secret').focus();
}

async function refresh() {
  try {
    const { app, redis, workers } = await (await call('status')).json();
    if (!hasSecret()) return;
    showPage(true);
    byId('app').textContent = `app ${app}`;
    const [state, className] = REDIS_STATES[redis];
    say(byId('health'), state, `badge ${className}`);
    showOverview(workers);
    if (redis !== 'unreachable') await refreshMembers();
  } catch (error) {
    if (!hasSecret()) return;
    if (byId('main').hidden || (error instanceof Refusal && error.status === 401)) {
      signOut(`Not signed in: ${explain(error)}.`);
      return;
    }
    say(byId('health'), 'Server unreachable', 'badge bad');
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

onSubmit('sign-in', () => {
  keepSecret(field('secret').value.trim());
  field('secret').value = '';
  refresh();
});
byId('sign-out').addEventListener('click', () => signOut(''));

if (hasSecret()) refresh();
else signOut('');
