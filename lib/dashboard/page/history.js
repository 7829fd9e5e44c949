// The chart of a usage report: what it shows, and in which colours.

import { COLOURS, chart } from './chart.js';
import { card, choices, html } from './dom.js';
import { capital, count } from './format.js';
import { filter, here, link } from './place.js';

const PARTS = new Map([
  ['RV', ['rv', 'RV']],
  ['cpu', ['cores', 'cores']],
  ['memory', ['memoryGib', 'GiB of memory']],
]);

/** Each line's colour, for as long as the page is open. */
const worn = new Map();

const keyOf = ({ place }) => JSON.stringify(place);

/** The colour of any line. The largest keep the ones that they had, and newcomers take what is free. */
export function palette(report) {
  const [keys, given] = [report.lines.slice(0, COLOURS).map(keyOf), new Map()];
  const isFree = (colour) => ![...given.values()].includes(colour);
  for (const key of keys) if (worn.has(key) && isFree(worn.get(key))) given.set(key, worn.get(key));
  for (const key of keys.filter((each) => !given.has(each))) {
    given.set(key, [...Array(COLOURS).keys()].find(isFree));
    worn.set(key, given.get(key));
  }
  return (line) => (given.has(keyOf(line)) ? `colour-${given.get(keyOf(line))}` : 'others');
}

/** The names that tell a line from the others, apart from its own. */
export const context = ({ place }, by) =>
  Object.entries(place)
    .filter(([name]) => name !== by && !(name in filter()))
    .map(([, value]) => value)
    .join(' / ');

/** What the address asks to have drawn. `pick` takes it from a point, and `other` the figure that is drawn over it. */
export function measure(report) {
  const names = ['requested', 'used', report.currency && 'cost'].filter(Boolean);
  const name = names.includes(here().show) ? here().show : report.total.requested?.rv ? 'requested' : 'used';
  if (name === 'cost') return { names, name, title: `Cost in ${report.currency}`, pick: (point) => point.cost };
  const part = PARTS.has(here().of) ? here().of : 'RV';
  const [[field, unit], other] = [PARTS.get(part), name === 'used' ? 'requested' : 'used'];
  const of = (side) => (point) => point[side]?.[field];
  return { names, name, part, title: `${capital(name)} ${unit}`, pick: of(name), other: [other, of(other)] };
}

/** `marks` are the times to point out. */
export function history(report, time, step, marks) {
  const [{ names, name, part, pick, other, ...shown }, colour] = [measure(report), palette(report)];
  const stacks = report.lines.slice(0, COLOURS).map((line) => ({
    name: [context(line, report.by), line.place[report.by]].filter(Boolean).join(' / '),
    colour: colour(line),
    values: time.values(line, pick),
  }));
  if (report.lines.length > COLOURS) {
    // Where a line has a gap, the total holds an estimate for it, which must not pass for the others' share.
    const rest = (total, index) => {
      const left = stacks.reduce((sum, { values }) => sum - (values[index] ?? (other ? NaN : 0)), total);
      return Number.isNaN(left) ? undefined : Math.max(left, 0);
    };
    const others = count(report.lines.length + report.omitted - COLOURS, 'other');
    stacks.push({ name: others, colour: 'others', values: time.values(report.total, pick).map(rest) });
  }
  const title = `${shown.title} by ${step}`;
  // A gap that is still open goes on past the last measurement, where the chart ends.
  const gaps = report.gaps
    .map(({ cluster, from, to }) => ({
      cluster,
      from: Date.parse(from),
      to: Math.min(Date.parse(to), Date.parse(report.to)),
    }))
    .filter(({ from, to }) => from < to);
  const [over, pickOver] = other ?? ['together', pick];
  const overlay = { name: `all ${over}`, colour: 'line', values: time.values(report.total, pickOver) };
  const controls = [
    part &&
      choices(
        'Of',
        [...PARTS.keys()].map((each) => [each, link({ of: each }), each === part]),
      ),
    choices(
      'Show',
      names.map((each) => [each, link({ show: each }), each === name]),
    ),
  ];
  return card(
    null,
    html('div', { class: 'bar' }, html('h2', {}, title), html('div', { class: 'periods' }, controls)),
    chart({ title, time, stacks, overlay, gaps, marks }),
  );
}
