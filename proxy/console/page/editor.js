// What the pages of Sources and of rules share: a list of entries, and a form that saves one.
import {faultsOf, post} from './api.js';
import {address, button, faultList, fill, h, input, labelled, notify, panel, quiet} from './dom.js';

// A name in an address is escaped, so none is written like this.
const NEW = '+';

/** The entry that the address names, or else the first; undefined for a new one. */
export function chosen(entries, name) {
  return name === NEW ? undefined
    : entries.find(entry => encodeURIComponent(entry.name) === name) ?? entries[0];
}

export const newAddress = page => `#/${page}/${NEW}`;

export function browser(app, page, title, list, detail) {
  const add = h('a.button.plain.add.push', {href: newAddress(page), 'aria-keyshortcuts': 'n'},
    '+ New');
  return h('div.browser', panel([h('h2', title), app.catalog.file && add], list), detail);
}

export function listItem(page, name, current, label, note) {
  return h('a', {href: address(page, name), 'aria-current': name === current?.name && 'true'},
    label, quiet(note));
}

export function nothingToEdit(noun) {
  return h('p.panel.empty', `There is no ${noun} to show. Set `, h('code', 'console_file'),
    ' under ', h('code', '[proxy]'), ' to add one here.');
}

export function nameField(entry, help) {
  const control = input('name', entry?.name, {required: true, autofocus: !entry});
  return {element: !entry && labelled('Name', control, help), read: () => control.value.trim()};
}

/** Runs `act` for a form, and shows in `report` why it failed. */
export async function attempt(form, report, act) {
  if (form.ariaBusy) return;
  form.ariaBusy = true;
  notify('');
  for (const control of form.elements) control.ariaInvalid = null;
  try {
    await act();
  } catch (error) {
    const faults = faultsOf(error);
    fill(report, faultList(faults));
    for (const {place} of faults)
      form.elements[place?.split('.')[0]]?.setAttribute?.('aria-invalid', true);
  }
  form.ariaBusy = null;
}

/** `read` gives {name, body}. An entry from another file is shown, but cannot be changed. */
export function editor(app, {page, noun, entry, controls, read, note}) {
  const editable = !entry || entry.editable;
  const report = h('div.report', {role: 'alert'});
  const change = (done, request) => attempt(form, report, async () => {
    const fields = request();
    await post(page, {...fields, revision: entry?.revision});
    await app.open(fields.body ? address(page, fields.name) : `#/${page}`);
    notify(`${done} ${fields.name}. The change is in force.`);
  });
  const onsubmit = event => {
    event.preventDefault();
    change('Saved', read);
  };
  const remove = () => confirm(`Remove the ${noun} "${entry.name}"?`)
    && change('Removed', () => ({name: entry.name, body: null}));
  const origin = editable ? app.catalog.file : ['Read-only', entry.file && ` · ${entry.file}`];
  const form = h('form.panel.editor', {onsubmit, oninput: () => app.dirty = true},
    h('div.heading', h('h2', entry?.name ?? `New ${noun}`), h('span.quiet.push', origin)),
    h('div.body', h('fieldset.stack', {disabled: !editable}, controls)),
    editable && h('div.foot', report,
      h('div.actions', h('button.primary', 'Save'), h('small', note),
        entry && button('danger.push', 'Remove', remove))));
  return form;
}
