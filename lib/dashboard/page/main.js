// Shows the report that the address names, or why it cannot.

import { anomalies } from './anomalies.js';
import { ask, askChanges, hasToken, keepToken, redeem, storage } from './ask.js';
import { budgets } from './budgets.js';
import { changes } from './changes.js';
import { html, note, state } from './dom.js';
import { forecast } from './forecast.js';
import { capital } from './format.js';
import { HAS_CHANGES } from './offer.js';
import { filter, here, link, linkTo, periods } from './place.js';
import { sources, summary } from './reports.js';
import { savings } from './savings.js';
import { usage } from './usage.js';

const VIEWS = new Map(Object.entries({ usage, savings, anomalies, forecast, budgets, sources }));
if (HAS_CHANGES) VIEWS.set('changes', changes);
const NAME = HAS_CHANGES ? 'Dashboard' : 'Meter';
const THEMES = ['auto', 'light', 'dark'];
const [main, brand, views, health, theme, rv] = ['main', '.brand', '#views', '#health', '#theme', '#rv'].map((name) =>
  document.querySelector(name),
);
let showing;

function signIn() {
  const field = html('input', {
    type: 'password',
    required: '',
    pattern: '[ -~]+',
    autocomplete: 'off',
    'aria-label': 'Token',
  });
  const submit = (event) => {
    event.preventDefault();
    keepToken(field.value.trim());
    show();
  };
  return state(
    'sign-in',
    hasToken() ? 'That is not the token' : 'Your pass, please',
    note('This meter wants the token in its --token-file. It is kept until you close this tab.'),
    html('form', { submit }, field, html('button', {}, 'Enter')),
  );
}

function failure(view, error) {
  if (error.code === 401 && error.reason !== 'LinkNeeded') return signIn();
  if (error instanceof RangeError && view !== 'changes') {
    return state('error', 'That is no period', note(error.message), periods());
  }
  if (error.reason === 'ServiceOff') {
    const other = html('a', { href: linkTo(filter(), { view: 'changes' }) }, 'Changes');
    const rest = HAS_CHANGES && note(other, ' works without it.');
    return state('empty', 'The meter is off, so nothing is measured', note(error.message), rest);
  }
  return state(
    'error',
    view === 'changes' ? 'The cluster could not be read' : 'The meter could not be read',
    note(error.message),
    html('p', {}, html('button', { type: 'button', click: show }, 'Try again'), html('a', { href: '#' }, 'Start over')),
  );
}

async function showHealth(signal) {
  // The report itself says why the meter does not answer.
  const answer = await ask('sources', {}, signal).catch(() => undefined);
  if (signal.aborted) return;
  Object.assign(health, { hidden: !answer, href: link({ view: 'sources' }) });
  if (answer) health.replaceChildren(summary(answer.sources));
}

async function report(view, signal) {
  const { once } = here();
  if (once) {
    await redeem(once);
    history.replaceState(null, '', link({ once: undefined }));
  }
  const tab = (name) =>
    html(
      'a',
      {
        href: linkTo(filter(), { view: name === 'usage' ? undefined : name }),
        'aria-current': name === view && 'page',
      },
      capital(name),
    );
  views.replaceChildren(...[...VIEWS.keys()].map(tab));
  rv.hidden = view === 'changes';
  if (view === 'changes') {
    // It must not wait for the meter.
    health.hidden = true;
    return changes((name, question) => askChanges(name, question, signal));
  }
  const [content] = await Promise.all([
    VIEWS.get(view)((route, question) => ask(route, question, signal)),
    showHealth(signal),
  ]);
  return content;
}

async function show() {
  showing?.abort();
  showing = new AbortController();
  const { signal } = showing;
  const view = VIEWS.has(here().view) ? here().view : 'usage';
  const [focused, isFirst] = [document.activeElement?.id, !main.querySelector('h1')];
  const scroll = history.state?.scroll;
  main.ariaBusy = 'true';
  const reading = view === 'changes' ? 'Reading the cluster…' : 'Reading the meter…';
  if (isFirst) main.replaceChildren(state('loading', reading, note('Your question is very important to us.')));
  const content = await report(view, signal).catch((error) => failure(view, error));
  if (signal.aborted) return;
  main.replaceChildren(...[content].flat(Infinity).filter(Boolean));
  main.ariaBusy = 'false';
  document.title = [...Object.values(filter()).slice(-1), capital(view), `Яnetes ${NAME}`].join(' · ');
  // A control that is still there keeps the keyboard. After a move, reading starts again at the heading.
  const next = main.querySelector('.sign-in input') ?? (focused && document.getElementById(focused));
  (next || (!isFirst && main.querySelector('h1')) || undefined)?.focus({ preventScroll: scroll !== undefined });
  if (scroll !== undefined) scrollTo(0, scroll);
}

/** A view is drawn after the browser would have put its scrolling back, so the page does that itself. */
function keepScroll() {
  if (main.ariaBusy !== 'true') history.replaceState({ scroll: scrollY }, '');
}

function wear(name) {
  document.documentElement.dataset.theme = name;
  theme.textContent = `Theme: ${name}`;
}

brand.ariaLabel = `Яnetes ${NAME}`;
brand.querySelector('span').textContent = NAME;
const kept = storage('localStorage');
wear(THEMES.includes(kept.theme) ? kept.theme : THEMES[0]);
theme.addEventListener('click', () => {
  kept.theme = THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length];
  wear(kept.theme);
});
history.scrollRestoration = 'manual';
for (const event of ['scrollend', 'click']) addEventListener(event, keepScroll, { capture: true });
// Whoever reloads wants the latest.
if (performance.getEntriesByType('navigation')[0]?.type === 'reload') {
  history.replaceState(history.state, '', link({ at: undefined }));
}
addEventListener('hashchange', show);
show();
