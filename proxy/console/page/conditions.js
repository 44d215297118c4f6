// A list of conditions. Each keeps the spelling that it has in the file: a line of text, or a map.
import {scalar} from './api.js';
import {h, input, repeater, select} from './dom.js';

const OPERATORS = [['eq', '='], ['ne', '≠'], ['gt', '>'], ['gte', '≥'], ['lt', '<'], ['lte', '≤'],
  ['contains', 'contains'], ['in', 'is one of'], ['is_set', 'is set'], ['is_empty', 'is empty']];
const TERMS = [['value', 'the value'], ['ctx', 'context field'], ['arg', 'argument'],
  ['now', 'now, offset by']];
const EXAMPLES = {value: 'delivered', ctx: 'customer_id', arg: 'amount', now: '-30d'};

/** In the file, one item may stand for a list of itself. */
export const items = value => [value ?? []].flat();

function line(text) {
  // An <input> would drop the line breaks that separate conditions.
  const element = input('line', text, {placeholder: 'amount <= 200', 'aria-label': 'Condition'},
    String(text).trim().includes('\n') ? 'textarea.code' : 'input.code');
  return {element: h('div.row', element), read: () => element.value.trim()};
}

function parts(condition = {}) {
  const given = TERMS.map(([key]) => key).find(key => key in condition);
  const column = input('column', condition.column, {placeholder: 'column', 'aria-label': 'Column'});
  const op = select('op', OPERATORS, condition.op?.toLowerCase(), {'aria-label': 'Operator'});
  const kind = select('kind', TERMS, given, {'aria-label': 'Compared with'});
  const term = input('term', items(condition[given]).join(', '), {'aria-label': 'Value or name'});
  const written = term.value;
  const adapt = () => {
    kind.hidden = term.hidden = op.value.startsWith('is_');
    term.placeholder = op.value === 'in' && kind.value === 'value'
      ? 'EUR, USD' : EXAMPLES[kind.value];
  };
  const value = () => {
    // Untouched, a list keeps the items that have commas of their own.
    if (given && term.value === written && op.value === (condition.op ?? 'eq'))
      return condition[given];
    const choices = term.value.split(',').map(each => scalar(each.trim()));
    return op.value === 'in' ? choices : scalar(term.value.trim());
  };
  adapt();
  return {
    element: h('div.row', {onchange: adapt}, column, op, kind, term),
    read: () => (column.value || term.value) && {
      column: column.value.trim(),
      op: op.value === 'eq' ? undefined : op.value,
      [kind.value]: term.hidden ? undefined : value(),
    },
  };
}

function conditions(value, blank, noun) {
  const make = item =>
    item === undefined ? blank() : typeof item === 'string' ? line(item) : parts(item);
  const {element, read} = repeater(items(value), make, noun);
  return {element, read: () => read().length ? read() : undefined};
}

export const policyLines = value => conditions(value, line, 'policy line');
export const matchConditions = value => conditions(value, parts, 'condition');
