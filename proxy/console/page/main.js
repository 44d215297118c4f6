// Logging in, choosing the page, and keeping its figures fresh.
import {faultsOf, get, parse, post} from './api.js';
import {faultList, fill} from './dom.js';
import {overviewPage} from './overview.js';
import {rulesPage} from './rules.js';
import {sourcesPage} from './sources.js';

const POLL_MS = 1000;
const ACTIVITY_KEPT = 500;
const pages = {'': overviewPage, sources: sourcesPage, rules: rulesPage};
const element = id => document.getElementById(id);

/** What a page is given. It returns {element, update}; `update` follows a change of `live`. */
const app = {catalog: null, live: {sources: [], rules: []}, activity: [], dirty: false, open};
let page;
let shownHash;

function show() {
  const [, name = '', entry] = location.hash.split('/');
  const kind = Object.hasOwn(pages, name) ? name : '';
  app.dirty = false;
  shownHash = location.hash;
  page = pages[kind](app, entry);
  page.update();
  fill(document.querySelector('main'), page.element).querySelector('[autofocus]')?.focus();
  for (const tab of document.querySelectorAll('[data-page]'))
    tab.ariaCurrent = tab.dataset.page === kind ? 'page' : null;
}

function sorted(answer) {
  for (const entries of [answer.sources, answer.rules])
    entries.sort((a, b) => a.name.localeCompare(b.name));
  return answer;
}

async function refresh() {
  const live = await get(`live?after=${app.activity.at(-1)?.seq ?? 0}`);
  const newest = app.activity.at(-1)?.seq ?? 0;
  app.live = sorted(live);
  app.activity = [...app.activity, ...live.activity.filter(entry => entry.seq > newest)]
    .slice(-ACTIVITY_KEPT);
}

/** Reads the configuration anew, and shows a page of it. */
async function open(hash = location.hash) {
  [app.catalog] = await Promise.all([get('catalog', parse).then(sorted), refresh()]);
  if (hash !== location.hash) history.replaceState(null, '', hash);
  element('user').textContent = app.catalog.user;
  element('login').hidden = true;
  element('console').hidden = false;
  showPulse(true);
  show();
}

function showPulse(alive) {
  element('pulse').className = `state ${alive ? 'healthy' : 'failing'}`;
  element('pulse').textContent = alive ? 'Live' : 'Unreachable';
}

function askForLogin(faults) {
  element('console').hidden = true;
  element('login').hidden = false;
  fill(element('login-faults'), faults && faultList(faults));
  element('login').elements[faults ? 'password' : 'user'].focus();
}

function stumble(error) {
  if (error.status === 401) askForLogin();
  else if (page) showPulse(false);
  else askForLogin(faultsOf(error));
}

async function poll() {
  if (!document.hidden && !element('console').hidden) {
    await refresh().then(() => {
      showPulse(true);
      page.update();
    }, stumble);
  }
  setTimeout(poll, POLL_MS);
}

element('login').addEventListener('submit', async event => {
  event.preventDefault();
  const {user, password} = event.target.elements;
  const credentials = {user: user.value, password: password.value};
  password.value = '';
  try {
    await post('login', credentials);
    app.activity = [];
    // A session that ended in the middle of an edit costs nothing that was typed.
    if (!app.dirty) return await open();
    element('login').hidden = true;
    element('console').hidden = false;
  } catch (error) {
    askForLogin(faultsOf(error));
  }
});

element('logout').addEventListener('click', () =>
  post('logout').then(() => location.reload(), stumble));

addEventListener('hashchange', () => {
  if (app.dirty && !confirm('Leave without saving?')) history.pushState(null, '', shownHash);
  else open().catch(stumble);
});

addEventListener('beforeunload', event => app.dirty && event.preventDefault());

addEventListener('keydown', event => {
  if (event.key === 'Escape') event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('[name]')) return;
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!target?.offsetParent) return;
  event.preventDefault();
  target.focus();
  target.click();
});

open().catch(stumble).then(poll);
