// The Sources, and a form that is made from an adapter's table of settings.
import {readJson, scalar, stringify} from './api.js';
import {clock, count, drawer, duration, facts, fill, h, input, labelled, link, quiet, repeater,
  select, textarea} from './dom.js';
import {browser, chosen, editor, listItem, nameField, nothingToEdit} from './editor.js';
import {health} from './overview.js';

// The proxy sends null in place of what may be a secret.
const HIDDEN = '(not shown)';

const typed = element => element.value.trim() || undefined;

function text(field, value, placeholder = field.default) {
  const element = input(field.name, value, value === null
    ? {placeholder: HIDDEN, required: true} : {placeholder, required: field.required});
  return {element, read: () => typed(element)};
}

function number(field, value) {
  const {element} = text(field, value);
  return {element, read: () => typed(element) && scalar(typed(element))};
}

function choice(field, value, choices = field.choices) {
  const others = choices.filter(each => each !== field.default || each === String(value));
  const element = select(field.name, [['', `${field.default} (default)`], ...others], value);
  return {element, read: () => ({true: true, false: false})[element.value] ?? typed(element)};
}

function list(field, value) {
  const {element} = text(field, Array.isArray(value) ? value.join(', ') : value, 'first, second');
  const items = () => element.value.split(',').map(item => item.trim()).filter(item => item);
  return {element, read: () => items().length > 1 ? items() : items()[0]};
}

function header([name, value] = []) {
  const key = input('key', name,
    {placeholder: 'Authorization', 'aria-label': 'Name', required: true});
  const {element, read} = text({name: 'value', required: true}, value, 'Bearer ${env:API_TOKEN}');
  element.ariaLabel = 'Value';
  return {element: h('div.row', key, element), read: () => [key.value.trim(), read()]};
}

function secretMap(field, value) {
  const {element, read} = repeater(Object.entries(value ?? {}), header, 'header');
  return {element, group: true, read: () => read().length ? Object.fromEntries(read()) : undefined};
}

function json(field, value) {
  const element = textarea(field.name, value && stringify(value),
    {placeholder: value === null ? HIDDEN : '{"id": "{value}"}'});
  return {element, wide: true, read: () => readJson(element)};
}

const CONTROLS = {
  text, number, choice, list, json,
  boolean: (field, value) => choice(field, value, ['false', 'true']),
  secret: (field, value) => text(field, value, '${env:DB_PASSWORD}'),
  secret_map: secretMap,
};

const ADVICE = {
  secret: ' Exactly one reference to an environment variable.',
  secret_map: ' Each value needs a reference to an environment variable.',
};

function settingsForm(adapter, settings, whole) {
  const fields = adapter.fields.filter(field => whole || field.name in settings);
  const controls =
    fields.map(field => ({field, ...CONTROLS[field.type](field, settings[field.name])}));
  const shown = ({field, element, group, wide}) => labelled(
    [field.name, field.required && whole && quiet(' · required')], element,
    field.help + (whole && ADVICE[field.type] || ''),
    group ? 'div.field.whole' : wide ? 'label.whole' : 'label');
  return {
    element: h('div.fields.roomy', controls.map(shown)),
    read: () => Object.fromEntries(controls.map(({field, read}) => [field.name, read()])),
  };
}

function sourceEditor(app, entry) {
  const {adapters} = app.catalog;
  const name = nameField(entry, 'Clients give it as the name of the database.');
  const adapter = select('adapter', adapters.map(each => each.name), entry?.adapter,
    {onchange: adapt});
  const holder = h('div');
  let settings;

  function adapt() {
    settings = settingsForm(adapters.find(each => each.name === adapter.value),
      adapter.value === entry?.adapter ? entry.body ?? {} : {}, !entry || entry.editable);
    fill(holder, settings.element);
  }

  adapt();
  return editor(app, {
    page: 'sources', noun: 'Source', entry,
    controls: [
      h('div.fields.roomy', name.element, labelled('Adapter', adapter, 'The kind of system.')),
      holder,
    ],
    read: () => ({name: name.read(), body: {adapter: adapter.value, ...settings.read()}}),
    note: 'Saving opens no connection. Health changes with real use.',
  });
}

function standing(entry, source) {
  const listed = (items, none) =>
    items.length ? items.map((item, i) => [i > 0 && ', ', item]) : quiet(none);
  return source && facts([
    ['Health', health(source)],
    ['Last check', clock(source.last_check)],
    ['Requests', count(source.requests)],
    ['Errors', count(source.errors)],
    ['Median', duration(source.p50_us)],
    ['95th', duration(source.p95_us)],
    ['Rules', listed(entry.rules.map(rule => link('rules', rule)), 'none')],
    ['Users', listed(entry.users, 'none: list it in a user’s “sources”')],
  ]);
}

export function sourcesPage(app, name) {
  const entry = chosen(app.catalog.sources, name);
  const names = h('nav.list', {'aria-label': 'Sources'});
  const figures = h('section.panel.body');
  const drawNames = drawer(names, sources => sources.map(([each, adapter, state]) =>
    listItem('sources', each, entry, h(`span.state.${state}`, {title: state}, each), adapter)));
  const drawFigures = drawer(figures, source => standing(entry, source));
  const form = entry || app.catalog.file ? sourceEditor(app, entry) : nothingToEdit('Source');
  return {
    element: browser(app, 'sources', 'Sources', names, h('div.stack', entry && figures, form)),
    update() {
      drawNames(app.live.sources.map(each => [each.name, each.adapter, each.health]));
      drawFigures(app.live.sources.find(each => each.name === entry?.name));
    },
  };
}
