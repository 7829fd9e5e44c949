// Where whole clusters' money went, and what the costs leave out.

import { card, choices, gauge, html, note } from './dom.js';
import { figure, percent } from './format.js';
import { here, link } from './place.js';

export const unpriced = (report) => (report.unpriced ?? []).map((text) => html('p', { class: 'notice' }, text));

export function bill({ bill: sums, currency }) {
  if (!sums) return undefined;
  const { nodes, allocated, idle, other, shared } = sums;
  const rule = choices('Idle and shared', [
    ['apart', link({ spread: undefined }), !here().spread],
    ['spread', link({ spread: 'yes' }), Boolean(here().spread)],
  ]);
  return card(
    null,
    html('div', { class: 'bar' }, html('h2', {}, `The nodes cost ${figure(nodes)} ${currency}`), rule),
    gauge(Math.max(nodes, allocated), ['asked', 0, nodes], ['taken', 0, allocated]),
    html(
      'p',
      { id: 'bill' },
      `${figure(allocated)} was allocated, and ${figure(idle)} (${percent(idle / nodes)}) was idle. `,
      `Volumes and load balancers cost ${figure(other)} more. Shared namespaces took ${figure(shared)}.`,
    ),
    here().spread &&
      note('Each cluster’s idle and shared cost is spread over its other lines, in proportion to theirs.'),
  );
}
