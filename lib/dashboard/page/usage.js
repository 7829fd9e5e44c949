// Who used what: the totals, the chart, and the lines that lead one level down.

import { evidence } from './anomalies.js';
import { sparkline, timeline } from './chart.js';
import { card, choices, gauge, html, note, state } from './dom.js';
import { DAY, HOUR, STEPS, bytes, capital, count, figure, moment, percent, short } from './format.js';
import { context, history, measure, palette } from './history.js';
import { bill, rule, unpriced } from './money.js';
import { PATH, filter, here, level, link, linkTo, period, periods, trail } from './place.js';
import { partial } from './reports.js';
import { amount, table } from './table.js';

/** With at most 400 steps each, their points are within the meter's limit. */
const CHARTED_LINES = 100;
const MOST_LINES = 2000;
const NAMED_GAPS = 5;

/** It is negative where use exceeds requests, so that the lines add up to the total. */
const idle = ({ used, requested }) => (used && requested ? requested.rv - used.rv : undefined);
const ORDERS = new Map([
  ['requested', (line) => line.requested?.rv],
  ['used', (line) => line.used?.rv],
  ['idle', idle],
  ['cost', (line) => line.cost?.total],
]);

/** The report, in the finest step that suits the time that was measured, and that the store still keeps. */
async function read(ask, question) {
  const daily = await ask('usage', { ...question, step: 'day', limit: CHARTED_LINES });
  const length = Date.parse(daily.to) - Date.parse(daily.from);
  for (const step of [length <= 6 * HOUR && 'minute', length <= 15 * DAY && 'hour'].filter(Boolean)) {
    try {
      return [await ask('usage', { ...question, step, limit: CHARTED_LINES }), step];
    } catch (error) {
      if (![400, 422].includes(error.code)) throw error;
    }
  }
  return [daily, 'day'];
}

function tiles({ total, currency }) {
  const tile = (title, value, unit, remark) =>
    html(
      'div',
      { class: 'card tile', id: title.toLowerCase() },
      html('h2', {}, title),
      html('p', {}, html('b', {}, value), ` ${unit}`),
      note(remark),
    );
  const parts = (volume) =>
    volume ? `${figure(volume.cores)} cores, ${figure(volume.memoryGib)} GiB` : 'Not measured';
  const share = idle(total) / total.requested?.rv;
  const verdict = share > 0 ? `${percent(share)} is held for a brighter future` : 'Nothing is held in reserve';
  return html(
    'div',
    { class: 'tiles' },
    tile('Requested', figure(total.requested?.rv), 'RV', parts(total.requested)),
    tile('Used', figure(total.used?.rv), 'RV', parts(total.used)),
    tile('Idle', figure(idle(total)), 'RV', idle(total) === undefined ? 'Not measured' : verdict),
    currency &&
      tile('Cost', figure(total.cost?.total), currency, `${figure(total.cost?.wasted)} of it for what was not used`),
    // A pod and its traffic are counted at only one of its containers.
    !('container' in filter()) &&
      tile(
        'Pods',
        short(total.pods),
        'at a time',
        `${bytes(total.sentBytes)} sent, ${bytes(total.receivedBytes)} received`,
      ),
  );
}

function lines(report, listed, time) {
  const [{ by }, { pick }, colour] = [report, measure(report), palette(report)];
  const charted = new Map(report.lines.map((line) => [JSON.stringify(line.place), line]));
  const rows = listed.lines.map((line) => charted.get(JSON.stringify(line.place)) ?? line);
  const top = Math.max(...rows.flatMap((line) => [line.used?.rv ?? 0, line.requested?.rv ?? 0]));

  const name = (line) => {
    const names = { ...filter(), ...line.place };
    const text = html('bdi', {}, line.place[by] || '(no name)');
    const isHere = by === 'container' && 'container' in filter();
    return [
      html('i', { class: `swatch ${colour(line)}` }),
      isHere ? text : html('a', { href: linkTo(names) }, text),
      html('small', {}, context(line, by)),
    ];
  };
  const sortable = (key) => ({
    ...amount(key, key, ORDERS.get(key)),
    title: html('a', { href: link({ sort: key }), id: `sort-${key}`, title: 'Put the largest first' }, capital(key)),
    sorted: here().sort === key && 'descending',
  });
  const use = ({ used, requested }) =>
    html(
      'span',
      { class: 'beside' },
      gauge(top, requested && ['asked', 0, requested.rv], used && ['taken', 0, used.rv]),
      html('span', {}, percent(used?.rv / requested?.rv)),
    );
  const more = !here().all && html('a', { href: link({ all: 'yes' }), id: 'more' }, 'List more.');
  return card(
    null,
    html(
      'div',
      { class: 'bar' },
      html('h2', {}, `Mean RV by ${by}`),
      choices(
        'By',
        ['environment', ...PATH].map((each) => [each, link({ by: each }), each === by]),
      ),
    ),
    table(
      [
        { title: capital(by), kind: 'name', cell: name },
        {
          title: 'Trend',
          kind: 'trend',
          cell: (line) => html('span', { class: colour(line) }, sparkline(time.values(line, pick))),
        },
        ...[...ORDERS.keys()].filter((key) => key !== 'cost' || report.currency).map(sortable),
        rows.some((line) => line.allocatable) && amount('Allocatable', 'allocatable', (line) => line.allocatable?.rv),
        ...Object.keys(report.total.held ?? {}).map((resource) =>
          amount(resource === 'storage' ? 'storage, GiB' : resource, 'held', (line) => line.held?.[resource]),
        ),
        { title: 'Use of requests', kind: 'wide', cell: use },
        by !== 'container' &&
          !('container' in filter()) && {
            title: 'Pods',
            kind: 'number',
            value: (line) => line.pods,
            cell: (line) => short(line.pods),
          },
      ],
      rows,
    ),
    listed.omitted && note(`${count(listed.omitted, 'more line')} counted in the totals and not listed. `, more),
  );
}

function nothing({ gaps }) {
  const gap = ({ cluster, from, to }) => note(`${cluster} was not measured from ${moment(from)} to ${moment(to)}.`);
  return state(
    'empty',
    'Nothing was measured here',
    gaps.slice(0, NAMED_GAPS).map(gap),
    note(
      'Finance is delighted. Try another period, or see whether ',
      html('a', { href: link({ view: 'sources' }) }, 'the sources'),
      ' are up. A new meter needs a few minutes.',
    ),
  );
}

export async function usage(ask) {
  const question = { by: level(), filter: filter(), ...period(), spread: Boolean(here().spread) };
  const [[report, step], { marks, notices }] = await Promise.all([read(ask, question), evidence(ask)]);
  const toLines = () => document.querySelector('td.name a, .save').focus();
  const skip = report.lines.length && html('button', { type: 'button', class: 'skip', click: toLines }, 'To the table');
  const heading = [html('div', { class: 'bar' }, trail('All units'), skip, periods(report)), partial(report)];
  if (!report.lines.length) return [heading, nothing(report)];
  const order = ORDERS.has(here().sort) ? here().sort : undefined;
  const limit = here().all ? MOST_LINES : CHARTED_LINES;
  const listed = order || (here().all && report.omitted) ? await ask('usage', { ...question, limit, order }) : report;
  const time = timeline(report, STEPS[step]);
  const gaps = report.gaps.length && [
    ` The least measured cluster has ${percent(Math.floor(report.total.measured * 100) / 100)} of that time: see `,
    html('a', { href: link({ view: 'sources' }) }, count(report.gaps.length, 'gap')),
    '.',
  ];
  const sums = report.currency && ' Costs are sums, which are estimated over gaps.';
  return [
    heading,
    notices,
    unpriced(report),
    tiles(report),
    rule(report),
    history(report, time, step, marks),
    lines(report, listed, time),
    bill(report),
    note(`The figures are means from ${moment(report.from)} to ${moment(report.to)}.`, sums, gaps),
  ];
}
