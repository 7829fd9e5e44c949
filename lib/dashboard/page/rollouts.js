// How each workload's revisions have fared with Hiring, and each candidate's answers against its predecessor's.

import { badge, card, html, note, state, svg, words } from './dom.js';
import { moment } from './format.js';
import { table } from './table.js';

const PERCENTILES = [10, 25, 50, 75, 90, 95, 99];
const STANDINGS = new Map(
  Object.entries({
    Passed: ['plain', 'Passed'],
    OnProbation: ['warn', 'On probation'],
    Confirmed: ['good', 'Confirmed'],
    Rejected: ['bad', 'Rejected'],
    Failed: ['bad', 'Failed probation'],
    RollingBack: ['warn', 'Rolling back'],
    RolledBack: ['bad', 'Rolled back'],
  }),
);
const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [480, 190, 62, 20, 12, 26];

const time = (ms) => `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;

function plot(sides) {
  const top = Math.max(1, ...sides.flatMap(({ figures }) => figures.milliseconds));
  const x = (at) => LEFT + (at * (WIDTH - LEFT - RIGHT)) / (PERCENTILES.length - 1);
  const y = (ms) => HEIGHT - BOTTOM - (ms * (HEIGHT - TOP - BOTTOM)) / top;
  const rule = (ms) => [
    svg('line', { x1: LEFT, x2: WIDTH - RIGHT, y1: y(ms), y2: y(ms) }),
    svg('text', { x: LEFT - 8, y: y(ms) + 4, 'text-anchor': 'end' }, time(ms)),
  ];
  const curve = ({ kind, figures }) =>
    svg('polyline', { class: kind, points: figures.milliseconds.map((ms, at) => `${x(at)},${y(ms)}`).join(' ') });
  return svg(
    'svg',
    { class: 'latency', viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': 'Answer times by percentile' },
    [0, top / 2, top].map(rule),
    PERCENTILES.map((rank, at) => svg('text', { x: x(at), y: HEIGHT - 8, 'text-anchor': 'middle' }, `p${rank}`)),
    sides.map(curve),
  );
}

function comparison({ revision, predecessor, figures, reference }) {
  const sides = [
    { kind: 'candidate', name: revision, figures },
    { kind: 'predecessor', name: predecessor, figures: reference },
  ].filter((side) => side.figures);
  const percentile = (rank) => ({
    title: `p${rank}`,
    cell: (side) => time(side.figures.milliseconds[PERCENTILES.indexOf(rank)]),
  });
  const columns = [
    { title: 'Examined', cell: (side) => html('span', { class: `side ${side.kind}` }, side.name) },
    { title: 'Errors', cell: (side) => `${side.figures.errors} of ${side.figures.requests}` },
    ...[50, 95, 99].map(percentile),
  ];
  return html('div', { class: 'comparison' }, plot(sides), table(columns, sides));
}

function career({ kind, name, revisions }) {
  const columns = [
    { title: 'Revision', cell: (stint) => stint.revision },
    { title: 'Standing', cell: (stint) => badge(...(STANDINGS.get(stint.standing) ?? ['plain', stint.standing])) },
    { title: 'Since, in UTC', cell: (stint) => moment(stint.since) },
    { title: 'Why', kind: 'prose', cell: (stint) => words(stint.message) },
  ];
  const examined = revisions.find((stint) => stint.figures);
  return card(`${kind} ${name}`, examined && comparison(examined), table(columns, revisions));
}

export async function rollouts(ask) {
  const { items } = await ask('rollouts');
  if (items.length) return items.map(career);
  return state(
    'empty',
    'Nobody has applied yet',
    note('A workload appears here once Hiring has seen a revision of it.'),
  );
}
