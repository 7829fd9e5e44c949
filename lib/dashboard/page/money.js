// Where whole clusters' money went, and what the costs leave out.

import { card, choices, gauge, html, note } from './dom.js';
import { figure, percent } from './format.js';
import { here, link } from './place.js';

export const unpriced = (report) => (report.unpriced ?? []).map((text) => html('p', { class: 'notice' }, text));

/** It stands with the costs, wherever they are spread or could be. */
export function rule({ bill: sums }) {
  const isSpread = Boolean(here().spread);
  if (!sums && !isSpread) return undefined;
  const words = isSpread
    ? 'Each cluster’s idle and shared cost is spread over its other lines, in proportion to theirs.'
    : 'Idle capacity and shared namespaces are kept apart.';
  const links = [
    ['apart', link({ spread: undefined }), !isSpread],
    ['spread', link({ spread: 'yes' }), isSpread],
  ];
  return html('div', { class: 'bar' }, note(words), choices('Idle and shared', links));
}

export function bill({ bill: sums, currency }) {
  if (!sums) return undefined;
  const { nodes, allocated, idle, other, shared } = sums;
  return card(
    `The nodes cost ${figure(nodes)} ${currency}`,
    gauge(Math.max(nodes, allocated), ['asked', 0, nodes], ['taken', 0, allocated]),
    html(
      'p',
      { id: 'bill' },
      `${figure(allocated)} was allocated, and ${figure(idle)} (${percent(idle / nodes)}) was idle. `,
      `Volumes and load balancers cost ${figure(other)} more. Shared namespaces took ${figure(shared)}.`,
    ),
  );
}
