// Draws a report's points. A step with no point is left empty, and no line crosses it.

import { html, svg } from './dom.js';
import { DAY, HOUR, MINUTE, clock, date, day, figure, moment, month, short } from './format.js';

const HEIGHT = 270;
const MARGIN = { top: 10, right: 4, bottom: 30, left: 44 };
/** How many lines have a colour of their own. */
export const COLOURS = 6;

/** The report's steps: when each starts, and a function that gives a figure of a line's in each. */
export function timeline(report, step) {
  const start = Math.floor(Date.parse(report.from) / step) * step;
  const length = Math.max(1, Math.ceil((Date.parse(report.to) - start) / step));
  const values = (line, pick) => {
    const found = Array.from({ length });
    for (const point of line.points ?? []) found[(Date.parse(point.time) - start) / step] = pick(point);
    return found;
  };
  return { start, step, length, values };
}

/** A path through the values that lifts its pen where one is missing. */
function stroke(values, x, y) {
  const pen = (value, index) => `${values[index - 1] === undefined ? 'M' : 'L'}${x(index)} ${y(value)}h0`;
  return values.map((value, index) => (value === undefined ? '' : pen(value, index))).join('');
}

export function sparkline(values) {
  const top = Math.max(...values.filter(Number.isFinite)) || 1;
  const d = stroke(
    values,
    (index) => 1 + (118 * (index + 0.5)) / values.length,
    (value) => 22 - (20 * value) / top,
  );
  const under = d.replace(/M(\S+) ([^M]*)/g, 'M$1 24V$2V24z');
  return svg(
    'svg',
    { class: 'sparkline', viewBox: '0 0 120 24', 'aria-hidden': 'true' },
    svg('path', { class: 'under', d: under }),
    svg('path', { d }),
  );
}

function levels(most) {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const apart = [1, 2, 2.5, 5, 10].map((factor) => factor * power).find((each) => each * 5 >= most) ?? most;
  return Array.from({ length: Math.ceil(most / apart) + 1 }, (_, index) => index * apart);
}

/** At most so many round times between two, each with its label. */
function ticks(from, to, room) {
  const every = (apart) =>
    Array.from(
      { length: Math.ceil((to - from) / apart) },
      (_, index) => (Math.ceil(from / apart) + index) * apart,
    ).filter((time) => time < to);
  const apart = [MINUTE, 5 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY].find(
    (each) => (to - from) / each <= room,
  );
  if (apart) return every(apart).map((time) => [time, time % DAY ? clock(time) : day(time)]);
  const months = every(DAY).filter((time) => new Date(time).getUTCDate() === 1);
  return months
    .filter((_, index) => index % Math.ceil(months.length / room) === 0)
    .map((time) => [time, month(time) === 'Jan' ? date(time).slice(2) : month(time)]);
}

function draw({ time, stacks, overlay, gaps, marks }, width) {
  const { start, step, length } = time;
  const sums = overlay.values.map((_, index) => stacks.reduce((sum, { values }) => sum + (values[index] ?? 0), 0));
  const heights = levels(Math.max(...sums, ...overlay.values.filter(Number.isFinite)) || 1);
  const [across, floor] = [(width - MARGIN.left - MARGIN.right) / length, HEIGHT - MARGIN.bottom];
  const x = (index) => MARGIN.left + index * across;
  const at = (when) => x((when - start) / step);
  const y = (value) => floor - ((floor - MARGIN.top) * value) / heights.at(-1);
  const thick = across >= 12 ? across * 0.86 : across;

  const base = sums.map(() => 0);
  const columns = stacks.map(({ values, colour }) => {
    const column = (value, index) => {
      if (!value) return '';
      const bottom = y(base[index]);
      base[index] += value;
      return `M${x(index)} ${bottom}V${y(base[index])}H${x(index) + thick}V${bottom}z`;
    };
    return svg('path', { class: `stack ${colour}`, d: values.map(column).join('') });
  });
  // A gap shorter than a step leaves the step its figure, and is only marked under it.
  const bands = gaps.map(({ from, to }) => {
    const place = { x: at(from), width: Math.max(at(to) - at(from), 2) };
    return [
      to - from >= step && svg('rect', { class: 'gap', ...place, y: MARGIN.top, height: floor - MARGIN.top }),
      svg('rect', { class: 'gap-mark', ...place, y: floor + 2, height: 4 }),
    ];
  });
  const d = stroke(overlay.values, (index) => x(index) + thick / 2, y);
  return svg(
    'svg',
    { width, height: HEIGHT, 'aria-hidden': 'true' },
    svg(
      'pattern',
      { id: 'hatch', width: 6, height: 6, patternUnits: 'userSpaceOnUse', patternTransform: 'rotate(45)' },
      svg('rect', { width: 6, height: 6 }),
      svg('path', { d: 'M3 0v6' }),
    ),
    heights.map((value) => [
      svg('path', { class: 'grid', d: `M${x(0)} ${Math.round(y(value)) + 0.5}H${x(length)}` }),
      svg('text', { class: 'level', x: MARGIN.left - 8, y: y(value) + 4 }, short(value)),
    ]),
    ticks(start, start + length * step, Math.max(2, width / 90)).map(([when, label]) =>
      svg('text', { x: Math.min(at(when), width - 20), y: floor + 22 }, label),
    ),
    columns,
    bands,
    svg('path', { class: 'halo', d }),
    svg('path', { class: 'overlay', d }),
    marks.map((when) => svg('path', { class: 'onset', d: `M${at(when)} ${MARGIN.top}V${floor}` })),
  );
}

const key = (colour, name) =>
  html('span', { class: 'key' }, html('i', { class: `swatch ${colour}` }), html('bdi', {}, name));

function readings({ time, stacks, overlay, gaps }, index) {
  const [from, to] = [time.start + index * time.step, time.start + (index + 1) * time.step];
  const missing = new Set(gaps.filter((gap) => gap.from < to && gap.to > from).map((gap) => gap.cluster));
  const row = ({ colour, name, values }) =>
    values[index] !== undefined && html('p', {}, key(colour, name), ' ', html('b', {}, figure(values[index])));
  return [
    html('h3', {}, time.step === DAY ? date(from) : moment(from)),
    ...[overlay, ...stacks.toReversed()].map(row),
    missing.size && html('p', { class: 'note' }, `Not measured, or not throughout: ${[...missing].join(', ')}`),
  ].filter(Boolean);
}

/** Stacked columns with one line over them. A series has a `name`, a `colour` and `values`. */
export function chart(data) {
  const [canvas, tip] = [html('div', { class: 'canvas' }), html('div', { class: 'tip', role: 'status' })];
  const last = data.time.length - 1;
  const across = () => (plot.clientWidth - MARGIN.left - MARGIN.right) / data.time.length;
  let cursor = last;
  const point = (index) => {
    cursor = Math.max(0, Math.min(last, index));
    plot.style.setProperty('--cursor', `${MARGIN.left + (cursor + 0.5) * across()}px`);
    plot.dataset.side = cursor > last / 2 ? 'left' : 'right';
    tip.replaceChildren(...readings(data, cursor));
  };
  const follow = (event) =>
    point(Math.floor((event.clientX - plot.getBoundingClientRect().left - MARGIN.left) / across()));
  const keydown = (event) => {
    const moves = {
      ArrowLeft: cursor - 1,
      ArrowRight: cursor + 1,
      PageUp: cursor - 7,
      PageDown: cursor + 7,
      Home: 0,
      End: last,
    };
    if (!(event.key in moves) || event.altKey || event.metaKey) return;
    event.preventDefault();
    point(moves[event.key]);
  };
  const plot = html(
    'div',
    {
      class: 'plot',
      tabindex: '0',
      role: 'application',
      'aria-label': `${data.title}. The arrow keys move through time.`,
      pointermove: follow,
      pointerdown: follow,
      focus: () => point(cursor),
      keydown,
    },
    canvas,
    tip,
  );
  new ResizeObserver(() => plot.clientWidth && canvas.replaceChildren(draw(data, plot.clientWidth))).observe(plot);
  const keys = [
    ...data.stacks,
    data.overlay,
    data.gaps.length && { colour: 'hatched', name: 'not measured' },
    data.marks.length && { colour: 'onset', name: 'the anomaly begins' },
  ];
  return [
    plot,
    html(
      'p',
      { class: 'legend' },
      keys.filter(Boolean).map(({ colour, name }) => key(colour, name)),
    ),
  ];
}
