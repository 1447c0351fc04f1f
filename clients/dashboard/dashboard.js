// Signs in, keeps the page fresh, and says so when it is not.
import { explain, forgetSecret, get, hasSecret, keepSecret, Refusal } from './api.js';
import { byId, clock, field, onSubmit, say } from './dom.js';
import { refreshChannel } from './inspector.js';
import { showOverview } from './overview.js';
import { refreshPeople } from './people.js';
import { showPrefix } from './prefixes.js';
import { allWorkers, nodeOf, noteWorkers } from './workers.js';

const REFRESH_MS = 1000;
const STALE_MS = 2700;
const PROBLEM_KEY = 'crier-problem';

/** @type {ReturnType<typeof setTimeout> | undefined} */
let staleTimer;
let answeredAt = 0;

/**
 * Reloads the page, so that nothing of this app is left for the next.
 * @param {string} problem
 */
function signOut(problem) {
  forgetSecret();
  sessionStorage.setItem(PROBLEM_KEY, problem);
  byId('main').remove();
  location.reload();
}

/**
 * @param {'live' | 'partial' | 'stale'} state
 * @param {string} label
 * @param {string} explanation
 */
function showState(state, label, explanation) {
  document.body.dataset.state = state;
  say(byId('health'), label, `badge ${state === 'live' && !explanation ? 'good' : 'bad'}`);
  byId('warning').textContent = explanation;
}

function showStale() {
  showState('stale', 'Stale', `The server does not answer. All that is shown is from ${clock(answeredAt)}.`);
}

/** @param {{redis: string, partial?: string, workers: import('./workers.js').Report[]}} status */
function showHealth({ redis, partial, workers }) {
  const silent = allWorkers().filter((worker) => worker.isSilent);
  const names = silent.map(({ identity }) => `worker ${identity.worker} of ${nodeOf(identity)}`).join(', ');
  const sick = workers.flatMap((worker) => worker.shards).find((shard) => !shard.is_up || shard.problem);
  if (redis === 'unreachable') showState('partial', 'Redis unreachable', `These figures are partial: ${partial}.`);
  else if (names) showState('partial', 'Partial', `These figures are partial: no answer from ${names}.`);
  else if (partial) showState('partial', 'Partial', `These figures are partial: ${partial}.`);
  else if (sick) showState('live', 'Redis in trouble', `Redis at ${sick.address}: ${sick.problem || 'it is down'}.`);
  else showState('live', redis === 'none' ? 'Live, embedded broker' : 'Live, Redis connected', '');
}

/** Text without a star may be any part of a name. */
function channelGlob() {
  const text = field('channel-filter').value.trim();
  return text.includes('*') ? text : `*${text}*`;
}

async function refresh() {
  const startedAt = performance.now();
  try {
    const status = await get('status', channelGlob());
    if (!hasSecret()) return;
    answeredAt = Date.now();
    clearTimeout(staleTimer);
    staleTimer = setTimeout(showStale, STALE_MS);
    for (const id of ['main', 'sign-out', 'health']) byId(id).hidden = false;
    byId('sign-in').hidden = true;
    byId('app').textContent = `app ${status.app}`;
    byId('redis').hidden = status.redis === 'none';
    noteWorkers(status);
    showHealth(status);
    showPrefix(status);
    showOverview(status, document.body.dataset.state === 'partial');
    refreshChannel();
    refreshPeople();
  } catch (error) {
    if (!hasSecret()) return;
    if (!answeredAt) {
      forgetSecret();
      askForSecret(`Not signed in: ${explain(error)}.`);
      return;
    }
    if (error instanceof Refusal && error.status === 401) {
      signOut(`Signed out: ${explain(error)}.`);
      return;
    }
    showStale();
  }
  setTimeout(refresh, startedAt + REFRESH_MS - performance.now());
}

/** @param {string} problem */
function askForSecret(problem) {
  byId('sign-in').hidden = false;
  byId('sign-in-problem').textContent = problem;
  field('secret').focus();
}

onSubmit('sign-in', () => {
  keepSecret(field('secret').value.trim());
  field('secret').value = '';
  return refresh();
});
byId('sign-out').addEventListener('click', () => signOut(''));

if (hasSecret()) refresh();
else askForSecret(sessionStorage.getItem(PROBLEM_KEY) ?? '');
sessionStorage.removeItem(PROBLEM_KEY);
