// Next quarter, for each unit and each cluster.

import { badge, card, gauge, html, note, state } from './dom.js';
import { count, date, figure, percent } from './format.js';
import { filter, trail } from './place.js';
import { partial, unit, usageOf } from './reports.js';
import { amount, table } from './table.js';

function standing({ requested, runsOut, overcommitted }) {
  if (!requested) return badge('plain', 'Not enough history');
  if (!runsOut) return badge('good', 'Room for a year');
  return [
    badge(
      ...(overcommitted.length ? ['bad', `Overcommitted: ${overcommitted.join(' and ')}`] : ['warn', 'Filling up']),
    ),
    note(Date.parse(runsOut) <= Date.now() ? 'Full already' : `Runs out on ${date(runsOut)}`),
  ];
}

const capacity = ({ clusters, quarter }) =>
  clusters.length &&
  card(
    'Capacity',
    table(
      [
        { title: 'Cluster', kind: 'name', cell: ({ cluster }) => usageOf({ cluster }, cluster) },
        amount('Allocatable RV now', 'allocatable', (row) => row.allocatable.rv),
        amount(`Requested in ${quarter}`, 'requested', (row) => row.requested?.rv),
        { title: 'Standing', cell: standing },
      ],
      clusters,
    ),
  );

export async function forecast(ask) {
  const report = await ask('forecast', { filter: filter() });
  const top = [html('div', { class: 'bar' }, trail('Forecast')), partial(report)];
  if (!report.units.length)
    return [top, state('empty', 'The future is unclear', note('There is no past to go by yet.'))];
  const most = Math.max(...report.units.flatMap((row) => [row.requested?.high ?? 0, row.used?.high ?? 0]));
  const estimate = (measure, title) => [
    amount(title, measure, (row) => row[measure]?.rv),
    {
      title: 'Range',
      kind: 'wide',
      cell: ({ [measure]: one }) =>
        one
          ? html(
              'span',
              { class: 'beside ranged' },
              gauge(most, ['asked', one.low, one.high], ['mark', one.rv]),
              html('span', {}, `${figure(one.low)} – ${figure(one.high)}`),
            )
          : note('Not enough history'),
    },
    { title: 'Error', kind: 'number', cell: (row) => percent(row[measure]?.backtestError) },
  ];
  return [
    top,
    card(
      `Mean RV in ${report.quarter}`,
      table(
        [
          unit,
          ...estimate('requested', 'Requested'),
          ...estimate('used', 'Used'),
          report.currency && amount(`${report.currency} in all`, 'cost', (row) => row.cost?.total),
          { title: 'History', kind: 'number', cell: (row) => count(row.historyDays, 'day') },
        ],
        report.units,
      ),
    ),
    capacity(report),
    note('The error is that of the same method on this unit’s past. It does not foresee reorganisations.'),
  ];
}
