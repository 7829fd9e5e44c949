// The sources with their gaps, and the parts that other reports share.

import { badge, card, gauge, html, note, state } from './dom.js';
import { count, duration, moment } from './format.js';
import { linkTo, period, periods } from './place.js';
import { table } from './table.js';

const TONES = { Up: 'good', Starting: 'plain', Backfilling: 'warn', Degraded: 'warn', Down: 'bad' };
const LISTED_GAPS = 100;

export const heading = (title, ...children) =>
  html(
    'div',
    { class: 'bar' },
    html('div', { class: 'trail' }, html('nav'), html('h1', { tabindex: '-1' }, title)),
    children,
  );
export const usageOf = (names, text, changes) =>
  html('a', { href: linkTo(names, { view: undefined, ...changes }) }, html('bdi', {}, text));
export const unit = { title: 'Unit', kind: 'name', cell: (row) => usageOf({ unit: row.unit }, row.unit) };

export const partial = (report) =>
  report.partial &&
  html(
    'p',
    { class: 'notice' },
    'You see the namespaces of this cluster whose pods you may list. The role yanetes:meter-viewer shows the rest.',
  );

export async function sources(ask) {
  const [{ sources: all, notice }, report] = await Promise.all([
    ask('sources', {}),
    ask('usage', { by: 'cluster', limit: 1, ...period() }),
  ]);
  const [start, end] = [Date.parse(report.from), Math.max(...[report, ...report.gaps].map(({ to }) => Date.parse(to)))];
  const holes = ({ cluster }) =>
    gauge(
      end - start,
      ...report.gaps
        .filter((gap) => gap.cluster === cluster)
        .map(({ from, to }) => ['hole', Date.parse(from) - start, Date.parse(to) - start]),
    );
  const cluster = { title: 'Cluster', kind: 'name', cell: (row) => usageOf({ cluster: row.cluster }, row.cluster) };
  const health = table(
    [
      cluster,
      { title: 'Environment', cell: (row) => row.environment },
      { title: 'Source', cell: (row) => row.kind },
      {
        title: 'State',
        kind: 'prose',
        cell: (row) => [badge(TONES[row.state], row.state), row.cause && note(row.cause)],
      },
      { title: 'Since', cell: (row) => moment(row.since) },
      { title: 'Collected up to', cell: (row) => moment(row.watermark) },
      { title: 'Gaps in the period', kind: 'wide', cell: holes },
    ],
    all,
  );
  const gaps = table(
    [
      cluster,
      { title: 'From', cell: (gap) => moment(gap.from) },
      { title: 'To', cell: (gap) => moment(gap.to) },
      { title: 'Length', kind: 'number', cell: (gap) => duration(Date.parse(gap.to) - Date.parse(gap.from)) },
    ],
    report.gaps.slice(0, LISTED_GAPS),
  );
  const isMeasured = report.from < report.to;
  const covered = isMeasured
    ? `Every minute from ${moment(report.from)} to ${moment(report.to)} is accounted for, and no other of this period.`
    : 'No minute of this period is accounted for.';
  return [
    heading('Sources', periods(report)),
    ...(notice ? [card('To be confirmed', note(notice))] : []),
    all.length ? card(null, health) : state('empty', 'No source', note('This meter only remembers.')),
    report.gaps.length
      ? card('Gaps', gaps)
      : state('empty', isMeasured ? 'No gaps' : 'Nothing was measured', note(covered)),
    note(
      report.gaps.length > LISTED_GAPS && `These are the latest ${LISTED_GAPS}. `,
      'A gap never counts as a zero. Prometheus’s are filled when it returns; kubelets keep no history, so theirs stay.',
    ),
  ];
}

/** The sources in a few words, with their tone. */
export function summary(all) {
  const troubled = all.filter((source) => source.state !== 'Up');
  const worst = troubled.find((source) => source.state === 'Down') ?? troubled[0];
  if (!worst) return all.length ? badge('good', `${count(all.length, 'source')} up`) : badge('plain', 'No source');
  const alike = troubled.filter((source) => source.state === worst.state).length;
  return badge(TONES[worst.state], `${alike} of ${count(all.length, 'source')} ${worst.state.toLowerCase()}`);
}
