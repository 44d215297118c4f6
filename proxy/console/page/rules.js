// The rules, and a form for one rule's policy and checks.
import {readJson, scalar, stringify} from './api.js';
import {items, matchConditions, policyLines} from './conditions.js';
import {count, drawer, facts, h, input, labelled, quiet, repeater, select, textarea}
  from './dom.js';
import {browser, chosen, editor, listItem, nameField, newAddress, nothingToEdit} from './editor.js';
import {trialPanel} from './trial.js';

const typed = control => control.value.trim() || undefined;
const unlessFirst = control => control.selectedIndex > 0 ? scalar(control.value) : undefined;
const numbers = control => typed(control)?.split(/[\s,]+/).filter(each => each).map(scalar);
const choices = (...options) => (key, value) => select(key, options,
  options.find(each => each.toLowerCase() === String(value).toLowerCase()) ?? value);
const line = placeholder => (key, value) => input(key, items(value).join(', '), {placeholder});

// A check's keys, in the file's order. `when` says whether a check takes one; by default, all do.
const sql = source => !source.records;
const http = source => source.adapter === 'http';
const CHECK_KEYS = [
  {key: 'query', title: 'Query', when: sql, whole: true, read: typed,
    make: (key, value) => textarea(key, value,
      {placeholder: 'SELECT status FROM orders WHERE order_id = %(value)s'}),
    help: '%(value)s is the argument under check; %(ctx.NAME)s and %(arg.NAME)s are also bound.'},
  {key: 'path', title: 'Path', when: http, whole: true, make: line('/orders/{value}'),
    read: typed},
  {key: 'method', title: 'Method', when: http, make: choices('GET', 'POST'), read: unlessFirst},
  {key: 'select', title: 'Records at', when: source => source.records,
    make: line('the whole reply'), read: typed},
  {key: 'absent_status', title: 'Statuses for “absent”', when: http, make: line('none'),
    read: numbers},
  {key: 'body', title: 'Body, as JSON', whole: true, read: readJson,
    when: (source, method) => http(source) && method === 'POST',
    make: (key, value) => textarea(key, value && stringify(value))},
  {key: 'match', title: 'Every row must match', whole: true},
  {key: 'expect', title: 'Expect', make: choices('row', 'absent'), read: unlessFirst},
  {key: 'retries', title: 'Retries', make: choices('0', '1', '2', '3'), read: unlessFirst},
  {key: 'on_error', title: 'With no answer', make: choices('block', 'hold', 'allow'),
    read: unlessFirst},
  {key: 'server_version', title: 'Server version', make: line('15'),
    when: source => source.adapter === 'postgres', read: control => numbers(control)?.[0]},
];

function checkPart({key, title, when, whole, help, make, read}, check) {
  const control = make ? make(key, check[key]) : matchConditions(check[key]);
  const selector = (make ? 'label' : 'div.field') + (whole ? '.whole' : '');
  const element = labelled(title, control.element ?? control, help, selector);
  return {when, element, read: () => [key, make ? read(control) : control.read()]};
}

function checkCard(sources, {argument, check = {}} = {}) {
  const name = input('argument', argument, {placeholder: 'order_id', required: true});
  const source = select('source', sources.map(each => each.name), check.source);
  const parts = CHECK_KEYS.map(row => checkPart(row, check));
  const fields = h('div.fields', parts.map(part => part.element));

  function adapt() {
    const asked = sources.find(each => each.name === source.value);
    const method = fields.querySelector('[name=method]').value;
    for (const {when, element} of parts) element.hidden = when && !when(asked, method);
  }

  adapt();
  const applying = () => parts.filter(part => !part.element.hidden).map(part => part.read());
  return {
    element: h('div.card.stack', {onchange: adapt},
      h('div.fields', labelled('Argument', name), labelled('Source', source)), fields),
    read: () => ({argument: name.value.trim(),
      check: {source: source.value, ...Object.fromEntries(applying())}}),
  };
}

function checksOf(body) {
  return Object.entries(body.args ?? {}).flatMap(([argument, spec]) =>
    items(spec?.ground?.checks ?? spec?.ground).map(check => ({argument, check})));
}

function argumentsOf(checks) {
  const all = Object.create(null);
  for (const {argument, check} of checks)
    (all[argument] ??= {ground: {checks: []}}).ground.checks.push(check);
  return checks.length ? all : undefined;
}

function noSource() {
  return h('p.card.quiet', 'There is no Source yet, so there is nothing to check against. ',
    h('a', {href: newAddress('sources')}, 'Add a Source'), ' first.');
}

function section(title, help, contents) {
  return h('div.field', h('h3', title, ' ', quiet(`· ${help}`)), contents);
}

function workbench(app, entry, figures) {
  const {sources} = app.catalog;
  const body = entry?.body ?? {};
  const name = nameField(entry);
  const description = input('description', body.description?.toString().replaceAll('\n', ' '),
    {}, 'input');
  const mode = select('mode', [['enforce', 'Enforce'], ['monitor', 'Monitor: record, but allow']],
    body.mode?.toLowerCase());
  const policy = policyLines(body.policy);
  const checks = repeater(checksOf(body), check => checkCard(sources, check), 'check');
  const read = () => ({
    name: name.read(),
    body: {description: typed(description), mode: unlessFirst(mode), policy: policy.read(),
      args: argumentsOf(checks.read())},
  });
  const controls = [
    h('div.fields', name.element, labelled('Description', description), labelled('Mode', mode)),
    section('Policy', 'a line that is not met holds the action for a person', policy.element),
    section('Checks', 'one that fails blocks the action',
      sources.length ? checks.element : noSource()),
  ];
  const trial = trialPanel(read, entry);
  return h('div.workbench', {oninput: () => trial.classList.add('stale')},
    editor(app, {page: 'rules', noun: 'rule', entry, controls, read}),
    h('div.stack', trial, entry && figures));
}

export function rulesPage(app, name) {
  const entry = chosen(app.catalog.rules, name);
  const names = h('nav.list', {'aria-label': 'Rules'}, app.catalog.rules.map(rule =>
    listItem('rules', rule.name, entry, h('span', rule.name), rule.editable ? '' : 'read-only')));
  const figures = h('section.panel.body');
  const drawFigures = drawer(figures, rule => rule && facts(
    [['Allowed', count(rule.allow)], ['Held', count(rule.hold)], ['Blocked', count(rule.block)]]));
  return {
    element: browser(app, 'rules', 'Rules', names,
      entry || app.catalog.file ? workbench(app, entry, figures) : nothingToEdit('rule')),
    update: () => drawFigures(app.live.rules.find(each => each.name === entry?.name)),
  };
}
