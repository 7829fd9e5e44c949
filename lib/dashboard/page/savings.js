// The workloads that request the most and do not use it.

import { card, gauge, html, note, state } from './dom.js';
import { DAY, HOUR, count, figure, iso, moment, percent } from './format.js';
import { unpriced } from './money.js';
import { filter, lastly, trail } from './place.js';
import { partial, usageOf } from './reports.js';
import { amount, table } from './table.js';

const LISTED = 100;
const MONTH = 730 * HOUR;

export async function savings(ask) {
  const from = iso(Date.now() - 7 * DAY);
  const report = await ask('usage', { by: 'workload', filter: filter(), from, order: 'wasted', limit: LISTED });
  const { currency, total } = report;
  const top = [html('div', { class: 'bar' }, trail('Savings')), partial(report), unpriced(report)];
  const lines = report.lines.filter((line) => line.wasted?.rv > 0);
  if (!lines.length) {
    return [top, state('empty', 'Nothing to save', note('Either nothing is wasted, or nothing is measured.'))];
  }
  const monthly = ({ cost }) => (cost?.wasted * MONTH) / (Date.parse(report.to) - Date.parse(report.from));
  const name = ({ place }) => [
    usageOf({ ...filter(), ...place }, place.workload, lastly('7d')),
    html('small', {}, place.namespace),
  ];
  const share = ({ requested, wasted }) =>
    html(
      'span',
      { class: 'beside' },
      gauge(requested.rv, ['taken', 0, wasted.rv]),
      html('span', {}, percent(wasted.rv / requested.rv)),
    );
  const whole = currency ? `${figure(monthly(total))} ${currency} a month` : `${figure(total.wasted.rv)} RV`;
  return [
    top,
    card(
      `${whole} is requested and not used`,
      table(
        [
          { title: 'Workload', kind: 'name', cell: name },
          currency && amount(`${currency} a month`, 'cost', monthly),
          amount('Wasted RV', 'wasted', (line) => line.wasted.rv),
          amount('Cores', 'cores', (line) => line.wasted.cores),
          amount('GiB', 'memory', (line) => line.wasted.memoryGib),
          { title: 'Part of requests', kind: 'wide', cell: share },
        ],
        lines,
      ),
      report.omitted && note(`${count(report.omitted, 'more workload')} counted in the total and not listed.`),
    ),
    note(
      `From ${moment(report.from)} to ${moment(report.to)}, whoever set the requests. Some of it is headroom: `,
      html('code', {}, `ya -n ${lines[0].place.namespace} size`),
      ' shows what would be enough.',
    ),
  ];
}
