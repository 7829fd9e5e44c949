// What is odd, and the way from there to the chart that shows it.

import { badge, card, html, note, state } from './dom.js';
import { DAY, count, iso, moment } from './format.js';
import { PATH, filter, here, only, trail } from './place.js';
import { usageOf } from './reports.js';
import { amount, table } from './table.js';

const KINDS = {
  MemoryGrowth: ['bad', 'Memory growth'],
  Step: ['warn', 'Sudden step'],
  Outlier: ['warn', 'Unlike its siblings'],
  Overrequested: ['plain', 'Requests far above use'],
};

const kindOf = ({ kind }) => badge(...(KINDS[kind] ?? ['plain', kind]));

/** The days in which it shows, with a week before its start to compare with, and the resource that it is about. */
function scene({ kind, since, stake }) {
  const start = since ? Date.parse(since) - 7 * DAY : Date.now() - (kind === 'Outlier' ? DAY : 7 * DAY);
  const [from, to] = [start, Date.now()].map((time) => iso(time).slice(0, 10));
  const of = stake.memoryGib / 3 > stake.cores ? 'memory' : 'cpu';
  return { period: undefined, at: undefined, from, to, show: 'used', of, anomaly: kind };
}

/** The anomalies that the address came from. Their words are the meter's, so a link cannot put any on the page. */
export async function evidence(ask) {
  const { anomaly: kind, workload } = here();
  const found = kind && workload ? (await ask('anomalies', { filter: filter() })).anomalies : [];
  const own = found.filter((each) => each.kind === kind);
  const words = (one) => [kindOf(one), ' ', one.place.pod && `${one.place.pod}: `, one.evidence];
  return {
    marks: own.filter(({ since }) => since).map(({ since }) => Date.parse(since)),
    notices: own.map((one) => html('p', { class: 'notice evidence' }, words(one))),
  };
}

export async function anomalies(ask) {
  const { anomalies: found, omitted, examined, tooNew, asOf, currency } = await ask('anomalies', { filter: filter() });
  const looked = note(
    `${count(examined, 'workload')} examined.`,
    tooNew && ` ${count(tooNew, 'is', 'are')} too new to judge.`,
    omitted && ` ${count(omitted, 'smaller anomaly is', 'smaller anomalies are')} not listed.`,
    asOf && ` As of ${moment(asOf)} UTC.`,
  );
  const top = html('div', { class: 'bar' }, trail('Anomalies'));
  if (!found.length) {
    return [top, state('empty', examined ? 'Nothing unusual, which is itself unusual' : 'Too early to say', looked)];
  }
  const where = (one) => [
    usageOf(
      // An outlier shows only beside its siblings.
      only(one.place, PATH.slice(0, 4)),
      PATH.map((name) => one.place[name])
        .filter(Boolean)
        .join(' / '),
      scene(one),
    ),
    note(one.evidence),
  ];
  return [
    top,
    card(
      null,
      table(
        [
          { title: 'Kind', cell: kindOf },
          { title: 'Where, and the evidence', kind: 'prose', cell: where },
          { title: 'Since', cell: ({ since }) => moment(since) },
          amount('RV at stake', 'rv', ({ rv }) => rv),
          currency && amount(`${currency} a month`, 'cost', ({ monthlyCost }) => monthlyCost),
        ],
        found,
      ),
    ),
    looked,
  ];
}
