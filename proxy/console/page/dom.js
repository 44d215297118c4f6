// The page's building blocks. Text only ever becomes a text node, so none is read as markup.

/** h('td.number', {title: 'x'}, 'text', child): the attributes are optional. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value || value === '') element.setAttribute(name, value === true ? '' : value);
  }
  return fill(element, rest);
}

/** Replaces an element's children. Lists are flattened, and what is absent is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

/** A function that redraws the element only when its data changes, which spares selections. */
export function drawer(element, draw) {
  let drawn;
  return data => {
    const text = JSON.stringify(data);
    if (text === drawn) return;
    const link = element.contains(document.activeElement) && document.activeElement.hash;
    drawn = text;
    fill(element, draw(data));
    if (link) [...element.querySelectorAll('a')].find(each => each.hash === link)?.focus();
  };
}

export const quiet = text => h('span.quiet', text);
export const badge = word => h(`span.badge.${word}`, word);
export const address = (page, name) => `#/${page}/${encodeURIComponent(name)}`;
export const link = (page, name) => h('a', {href: address(page, name)}, name);

export function button(kind, label, onclick, attributes = {}) {
  return h(`button.${kind}`, {type: 'button', onclick, ...attributes}, label);
}

export function panel(heading, ...children) {
  return h('section.panel', h('div.heading', heading), children);
}

/** Each column is [title, cell's selector, row => contents]. */
export function table(columns, rows) {
  return h('table', tableHead(columns), h('tbody', rows.map(row => tableRow(columns, row))));
}

export function tableHead(columns) {
  const cell = ([title, selector]) => h(selector.includes('.number') ? 'th.number' : 'th', title);
  return h('thead', h('tr', columns.map(cell)));
}

export function tableRow(columns, row) {
  return h('tr', columns.map(([, selector, contents]) =>
    h(selector, {tabindex: selector.includes('.wide') && '-1'}, contents(row))));
}

export function facts(pairs) {
  return h('dl.facts', pairs.map(([name, value]) => h('div', h('dt', name), h('dd', value))));
}

export function input(name, value, attributes = {}, selector = 'input.code') {
  const element = h(selector, {name, spellcheck: 'false', autocomplete: 'off', ...attributes});
  element.value = value ?? '';
  return element;
}

export const textarea = (name, value, attributes) =>
  input(name, value, attributes, 'textarea.code');

/** An option is a value or [value, label]. A value that is not among them is kept. */
export function select(name, options, value, attributes = {}) {
  const pairs = options.map(option => Array.isArray(option) ? option : [option, option]);
  const chosen = String(value ?? pairs[0]?.[0] ?? '');
  if (!pairs.some(([each]) => each === chosen)) pairs.push([chosen, chosen]);
  return h('select', {name, ...attributes},
    pairs.map(([each, label]) => h('option', {value: each, selected: each === chosen}, label)));
}

export function labelled(title, control, help, selector = 'label') {
  return h(selector, h('span', title), control, help && h('small', help));
}

/** A list that grows and shrinks. `make` gives an item's {element, read}; so does this. */
export function repeater(items, make, noun) {
  const readers = new WeakMap();
  const list = h('div.rows');
  const append = item => {
    const {element, read} = make(item);
    const remove = () => {
      element.remove();
      list.dispatchEvent(new Event('input', {bubbles: true}));
      add.focus();
    };
    element.append(button('plain.remove', '×', remove, {'aria-label': `Remove this ${noun}`}));
    readers.set(element, read);
    return list.appendChild(element);
  };
  const add = button('plain.add', `+ Add a ${noun}`,
    () => append().querySelector('[name]').focus());
  items.forEach(append);
  return {
    element: h('div.rows', list, add),
    read: () => [...list.children].map(row => readers.get(row)()).filter(item => item),
  };
}

export function faultList(faults) {
  return h('ul.faults', faults.map(({place, message}) =>
    h('li', place && [h('code', place), ': '], message)));
}

let noticeTimer;
export function notify(text) {
  const notice = document.getElementById('notice');
  notice.textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), 3500);
}

export const count = number => number ? number.toLocaleString('en') : quiet('0');

export function duration(microseconds) {
  if (!microseconds) return quiet('–');
  if (microseconds >= 1e6) return `${(microseconds / 1e6).toFixed(2)} s`;
  return `${(microseconds / 1e3).toFixed(microseconds < 1e4 ? 2 : 0)} ms`;
}

export function clock(microseconds) {
  if (!microseconds) return quiet('never');
  const date = new Date(microseconds / 1e3);
  const today = date.toDateString() === new Date().toDateString();
  return h('time', {title: date.toISOString()},
    today ? date.toLocaleTimeString('en-GB') : date.toLocaleDateString('sv'));
}
