// Where the reader is. All of it is in the address, so Back, Reload and a pasted link work.

import { choices, html } from './dom.js';
import { DAY, HOUR, MINUTE, iso } from './format.js';

/** The order of the drill-down. */
export const PATH = ['unit', 'cluster', 'namespace', 'workload', 'pod', 'container'];
const NAMES = ['environment', ...PATH];
const PERIODS = new Map([
  ['3h', 3 * HOUR],
  ['24h', DAY],
  ['7d', 7 * DAY],
  ['30d', 30 * DAY],
  ['90d', 90 * DAY],
  ['180d', 180 * DAY],
  ['1y', 365 * DAY],
]);
const USUAL_PERIOD = '180d';
/** The journal's filters. */
export const SEARCH = ['person', 'ticket', 'kind', 'since', 'until', 'everywhere'];
/** What belongs to one report, and is left behind with it. */
const PASSING = ['by', 'all', 'quarter', 'anomaly', 'part', 'request', ...SEARCH];

/** The times that this page has itself put into the address. Its links do not carry those on. */
const pinned = new Set();

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const only = (place, names) =>
  Object.fromEntries(names.filter((name) => place[name] !== undefined).map((name) => [name, place[name]]));

export const filter = (place = here()) => only(place, NAMES);

/** The address of this place with some changes. `undefined` removes a setting. */
export function link(changes) {
  const place = { ...here(), ...(pinned.has(here().at) && { at: undefined }), ...changes };
  return `#${new URLSearchParams(only(place, Object.keys(place)))}`;
}

/** The address of a report on exactly these names, over the same period. */
export function linkTo(names, changes = {}) {
  const cleared = Object.fromEntries([...NAMES, ...PASSING].map((name) => [name, undefined]));
  return link({ ...cleared, ...names, ...changes });
}

/** Goes to an address, or reads it again if the reader is there already. */
export function go(address = location.hash) {
  if (address === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = address;
}

/** What the lines are: as chosen, or else the level under the deepest name. */
export function level(place = here()) {
  const deepest = PATH.findLastIndex((name) => place[name] !== undefined);
  return NAMES.includes(place.by) ? place.by : PATH[Math.min(deepest + 1, PATH.length - 1)];
}

export const lastly = (period) => ({ period, at: undefined, from: undefined, to: undefined });

function midnight(text = '') {
  const time = Date.parse(text);
  // A browser takes 31 November for 1 December.
  if (Number.isNaN(time) || iso(time).slice(0, 10) !== text) {
    throw new RangeError(`“${text}” is not a day of the calendar, written as 2026-11-30.`);
  }
  return time;
}

/** When a preset period ends. It goes into the address, so that a link shows the same days tomorrow. */
function end() {
  if (!here().at) {
    const at = iso(Math.ceil(Date.now() / MINUTE) * MINUTE).replace(':00.000', '');
    history.replaceState(history.state, '', link({ at }));
    pinned.add(at);
  }
  const time = Date.parse(here().at);
  if (Number.isNaN(time)) throw new RangeError(`“${here().at}” is not a time. Choose a period.`);
  return time;
}

/** The `from` and `to` of a question. A chosen last day is included. */
export function period() {
  const { period: name, from, to } = here();
  if (from || to) {
    const [start, stop] = [midnight(from), midnight(to) + DAY];
    if (!(start < stop)) throw new RangeError('The period needs two dates, with the earlier one first.');
    return { from: iso(start), to: iso(stop) };
  }
  const length = PERIODS.get(name ?? USUAL_PERIOD);
  if (!length) throw new RangeError(`“${name}” is not one of the periods. Choose one, or two dates.`);
  const start = end() - length;
  // Old pods are kept by the day, so only whole days give the same period at every level.
  return { from: iso(length >= 7 * DAY ? Math.ceil(start / DAY) * DAY : start), to: iso(end()) };
}

export function periods(answer) {
  const { period: name, at, from, to } = here();
  // A link of another day is not the latest, which its preset must then lead to.
  const chosen = from || to || Date.now() - Date.parse(at) > HOUR ? undefined : (name ?? USUAL_PERIOD);
  const field = (label, value) => html('input', { type: 'date', required: '', 'aria-label': label, value });
  const first = field('First day', from ?? answer?.from.slice(0, 10));
  const last = field('Last day', to ?? (answer && iso(Date.parse(answer.to) - 1).slice(0, 10)));
  const submit = (event) => {
    event.preventDefault();
    location.hash = link({ period: undefined, at: undefined, from: first.value, to: last.value });
  };
  return html(
    'div',
    { class: 'periods' },
    choices(
      'Period',
      [...PERIODS.keys()].map((each) => [each, link(lastly(each)), each === chosen]),
    ),
    html('form', { submit }, first, '–', last, html('button', { id: 'dates' }, 'Show')),
  );
}

/** The page's heading: the way down to here, with a link to each level above. */
export function trail(root) {
  const names = filter();
  const levels = NAMES.filter((name) => name in names && !(name === 'environment' && 'cluster' in names));
  const above = (name, depth) => html('a', { href: linkTo(only(names, levels.slice(0, depth))) }, name);
  const steps = [root, ...levels.map((name) => names[name])];
  return html(
    'div',
    { class: 'trail' },
    html('nav', { 'aria-label': 'Levels above' }, steps.slice(0, -1).map(above), levels.length && `${levels.at(-1)}:`),
    html('h1', { tabindex: '-1' }, steps.at(-1)),
  );
}
