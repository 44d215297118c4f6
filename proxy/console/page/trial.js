// Runs a test action against the rule as it stands in the form, saved or not.
import {post, readJson, stringify} from './api.js';
import {badge, duration, fill, h, labelled, quiet, textarea} from './dom.js';
import {attempt} from './editor.js';

// Each rule's last test action, which outlasts a save.
const tried = new Map();

/** A JSON object with a blank for each name that the patterns find in the rule. */
function blanks(body, pattern, names = []) {
  const found = [...stringify(body).matchAll(pattern)].map(match => match[1]);
  return stringify(Object.fromEntries([...names, ...found].map(name => [name, ''])));
}

function outcome(word, title, reason) {
  return h('li', badge(word), h('div', title, reason && h('small', reason)));
}

function findings({verdict, reason, policy, checks, took_us}) {
  return h('div.stack',
    h(`p.verdict.${verdict}`, h('strong', verdict), reason),
    h('ul.outcomes',
      policy && outcome(policy.outcome, 'Policy', policy.reason),
      checks.map(check => outcome(check.outcome,
        [h('code', check.argument), quiet(' on '), check.source], check.reason))),
    h('small', 'Took ', duration(took_us)));
}

export function trialPanel(readRule, entry) {
  const body = entry?.body ?? {};
  const policed = [body.policy ?? []].flat().map(line => line.column ?? /^\w+/.exec(line)?.[0]);
  const args = textarea('arguments', blanks(body, /\barg(?:\.|": ")(\w+)/g,
    [...Object.keys(body.args ?? {}), ...policed.filter(name => name)]));
  const context = textarea('context', blanks(body, /\bctx(?:\.|": ")(\w+)/g));
  if (tried.has(entry?.name)) [args.value, context.value] = tried.get(entry.name);
  const report = h('div.report', {role: 'status'});
  const onsubmit = event => {
    event.preventDefault();
    attempt(form, report, async () => {
      const rule = readRule();
      tried.set(rule.name, [args.value, context.value]);
      fill(report, findings(await post('test', {
        body: rule.body,
        arguments: stringify(readJson(args) ?? {}),
        context: stringify(readJson(context) ?? {}),
      })));
      form.classList.remove('stale');
    });
  };
  const onkeydown = event =>
    event.key === 'Enter' && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const form = h('form.panel.trial', {onsubmit, onkeydown},
    h('div.heading', h('h2', 'Test an action')),
    h('div.body.stack',
      labelled(['Arguments', quiet(' · from the model')], args),
      labelled(['Context', quiet(' · from the host')], context),
      h('div.actions', h('button', {title: 'Ctrl+Enter'}, 'Run test'),
        h('small', 'Asks the live Sources.')),
      report));
  return form;
}
