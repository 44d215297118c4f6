// Calls to the proxy, and JSON whose numbers keep every digit.

/** A number as it was written. JavaScript's own would turn 19.90 into 19.9, and round long ids. */
export class Exact {
  constructor(digits) {
    this.digits = digits;
  }

  toString() {
    return this.digits;
  }
}

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

/** What was typed, as a number if it is one, so that the file needs no quotes round it. */
export const scalar = text => NUMBER.test(text) ? new Exact(text) : text;

export function parse(text) {
  JSON.parse(text);
  const marked = text.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g,
    (token, number) => number ? `{"\\u0000": "${number}"}` : token);
  return JSON.parse(marked, (_, value) => value?.['\0'] ? new Exact(value['\0']) : value);
}

export function stringify(value) {
  if (value instanceof Exact) return value.digits;
  if (Array.isArray(value)) return `[${value.map(stringify).join(', ')}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined)
    .map(([key, member]) => `${stringify(key)}: ${stringify(member)}`);
  return `{${members.join(', ')}}`;
}

/** Why the proxy, or a form, would not do something: a list of {message, place}. */
export class Refusal extends Error {
  constructor(faults, status = 0) {
    super(faults[0].message);
    Object.assign(this, {faults, status});
  }
}

export const faultsOf = error =>
  error.faults ?? [{message: `could not reach the proxy: ${error.message}`}];

/** The JSON in a form's control, or undefined if that is blank. */
export function readJson(control) {
  try {
    return control.value.trim() ? parse(control.value) : undefined;
  } catch (error) {
    throw new Refusal([{place: control.name, message: `invalid JSON: ${error.message}`}]);
  }
}

// The proxy reads requests as YAML, which has line breaks and control characters beyond ASCII's.
const ascii = text => text.replace(/[\x7f-\uffff]/g,
  unit => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

async function call(path, options, read) {
  const response = await fetch(`api/${path}`, options);
  const text = await response.text();
  if (response.ok) return read(text);
  const ours = response.headers.get('Content-Type') === 'application/json';
  const faults = ours ? JSON.parse(text).faults : [{message: response.statusText}];
  throw new Refusal(faults, response.status);
}

export const get = (path, read = JSON.parse) => call(path, {}, read);

export function post(path, body = {}) {
  const headers = {'Content-Type': 'application/json'};
  return call(path, {method: 'POST', headers, body: ascii(stringify(body))}, JSON.parse);
}
