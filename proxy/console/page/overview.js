// Sources, rules and activity, as they are now.
import {badge, button, clock, count, drawer, duration, h, input, link, panel, quiet, table,
  tableHead, tableRow} from './dom.js';

export const VERDICTS = ['allow', 'hold', 'block'];
const FILTERS = ['all', ...VERDICTS, 'refused', 'error'];

export function health(source) {
  return h(`span.state.${source.health}`, source.health,
    source.error_type && quiet(source.error_type));
}

function bar(rule) {
  return h('div.bar', VERDICTS.filter(verdict => rule[verdict]).map(verdict => {
    const part = h(`span.${verdict}`);
    part.style.flexGrow = rule[verdict];
    return part;
  }));
}

const SOURCE_COLUMNS = [
  ['Name', 'td', source => link('sources', source.name)],
  ['Adapter', 'td.quiet', source => source.adapter],
  ['Health', 'td', health],
  ['Requests', 'td.number', source => count(source.requests)],
  ['Errors', 'td.number', source => count(source.errors)],
  ['Median', 'td.number', source => duration(source.p50_us)],
  ['95th', 'td.number', source => duration(source.p95_us)],
  ['Last check', 'td.number.quiet', source => clock(source.last_check)],
];

const RULE_COLUMNS = [
  ['Name', 'td', rule => [link('rules', rule.name), rule.monitor && [' ', badge('monitor')]]],
  ['Allow', 'td.number', rule => count(rule.allow)],
  ['Hold', 'td.number', rule => count(rule.hold)],
  ['Block', 'td.number', rule => count(rule.block)],
  ['', 'td', bar],
];

function story(entry) {
  return [
    entry.mode === 'monitor' && [badge('monitor'), ' '],
    entry.sqlstate && h('code.quiet', `${entry.sqlstate} `),
    entry.statement ? h('code', entry.statement) : entry.reason,
  ];
}

const ACTIVITY_COLUMNS = [
  ['Time', 'td.quiet', entry => clock(Date.parse(entry.time) * 1e3)],
  ['Outcome', 'td', entry => badge(entry.outcome)],
  ['Event', 'td.quiet', entry => entry.event],
  ['User', 'td', entry => h('span.clipped', {title: entry.address}, entry.user)],
  ['Rule or Source', 'td', entry => h('span.clipped', entry.rule ?? entry.source)],
  ['Detail', 'td.wide', story],
  ['Took', 'td.number.quiet', entry => duration(entry.duration_ms * 1e3)],
];

function summary(title, page, columns) {
  const body = h('div.scroll');
  const none = () => h('p.empty', `No ${page} yet. `, h('a', {href: `#/${page}`}, 'Add one'));
  return {
    element: panel(h('h2', title), body),
    update: drawer(body, rows => rows.length ? table(columns, rows) : none()),
  };
}

/** Rows are added and dropped one by one, so what is being read or selected stays put. */
function activity(app) {
  let filter = 'all';
  let paused = null;
  let shown = new Map();
  const rows = h('tbody');
  const none = h('p.empty');
  const search = input('search', '', {type: 'search', placeholder: 'Search', oninput: update,
    'aria-label': 'Search the activity', 'aria-keyshortcuts': '/'}, 'input');
  const choices = FILTERS.map(name => button('plain', name[0].toUpperCase() + name.slice(1), () => {
    filter = name;
    update();
  }, {value: name}));
  const pause = button('plain', 'Pause', () => {
    paused = paused ? null : app.activity;
    pause.textContent = paused ? 'Resume' : 'Pause';
    update();
  }, {'aria-keyshortcuts': 'p'});

  function update() {
    const words = search.value.toLowerCase();
    const wanted = (paused ?? app.activity).filter(entry => ['all', entry.outcome].includes(filter)
      && Object.values(entry).join(' ').toLowerCase().includes(words));
    const next = new Map(wanted.map(entry =>
      [entry, shown.get(entry) ?? tableRow(ACTIVITY_COLUMNS, entry)]));
    shown.forEach((row, entry) => next.has(entry) || row.remove());
    let older = null;
    for (const row of next.values()) older = row.parentNode ? row : rows.insertBefore(row, older);
    shown = next;
    none.hidden = wanted.length > 0;
    none.textContent = app.activity.length
      ? 'Nothing recent matches.' : 'Nothing has happened yet.';
    for (const choice of choices) choice.ariaPressed = choice.value === filter;
  }

  const heading = [h('h2', 'Activity'),
    h('div.segments.push', {role: 'group', 'aria-label': 'Outcome'}, choices), search, pause];
  const all = h('table.activity', tableHead(ACTIVITY_COLUMNS), rows);
  return {element: panel(heading, h('div.scroll', all), none), update};
}

export function overviewPage(app) {
  const sources = summary('Sources', 'sources', SOURCE_COLUMNS);
  const rules = summary('Rules', 'rules', RULE_COLUMNS);
  const recent = activity(app);
  return {
    element: h('div.stack', h('div.pair', sources.element, rules.element), recent.element),
    update() {
      sources.update(app.live.sources);
      rules.update(app.live.rules);
      recent.update();
    },
  };
}
