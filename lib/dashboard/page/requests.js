// Change requests: the list, one request's diff, and the decision on it.

import { askChanges } from './ask.js';
import { badge, card, field, html, note, state, words } from './dom.js';
import { count, moment } from './format.js';
import { filter, go, here, link, linkTo } from './place.js';
import { table } from './table.js';

const TONES = { Waiting: 'warn', Approved: 'good', Rejected: 'bad' };
const NAMED_OBJECTS = 3;
/** A line's tag and class, by how it starts. No text of the author's can start one. */
const LINES = [
  ['+', 'ins'],
  ['-', 'del'],
  ['Object ', 'span', 'object'],
  ['  /', 'span', 'path'],
  ['', 'span'],
];

/** What the latest decision warned of, to be shown once its request has been read again. */
let decided = {};

const standing = (request) => badge(TONES[request.state] ?? 'plain', request.state);

function list(items) {
  const ticket = (row) => html('a', { href: link({ request: row.ticket }) }, row.ticket);
  const objects = ({ objects: all }) => [
    all.slice(0, NAMED_OBJECTS).map(({ object }) => html('p', {}, object)),
    all.length > NAMED_OBJECTS && note(`and ${count(all.length - NAMED_OBJECTS, 'other')}`),
  ];
  return card(
    null,
    table(
      [
        { title: 'Ticket', kind: 'name', cell: ticket },
        { title: 'State', cell: standing },
        { title: 'Author', kind: 'name', cell: (row) => row.author },
        { title: 'Objects', kind: 'prose', cell: objects },
        { title: 'Reason', kind: 'prose', cell: (row) => row.reason },
        { title: 'Asked', cell: (row) => moment(row.createdAt) },
      ],
      items,
    ),
  );
}

function diff(lines) {
  const block = html('div', { class: 'diff', role: 'group', 'aria-label': 'What would change' });
  // One by one, since there may be more lines than a call takes arguments.
  for (const line of lines) {
    const [, tag, kind] = LINES.find(([start]) => line.startsWith(start));
    block.append(html(tag, { class: kind }, line));
  }
  return block;
}

function decision({ namespace, ticket, revision }) {
  const reason = html('input', { id: 'reason', autocomplete: 'off' });
  const outcome = html('div', { class: 'refusal', role: 'alert' });
  const main = document.querySelector('main');
  const decide = async (approves) => {
    if (main.ariaBusy === 'true') return;
    main.ariaBusy = 'true';
    outcome.replaceChildren();
    const question = { namespace, ticket, revision, approves, reason: reason.value.trim() || undefined };
    try {
      decided = { revision, ...(await askChanges('decide', question)) };
      if (!outcome.isConnected) return;
      // Reading starts again at the top, with the verdict, and no key that is held down decides twice.
      document.activeElement.blur();
      go();
    } catch (error) {
      // The diff is not read again unasked, or a second press could approve what nobody has seen.
      const again = html('button', { type: 'button', id: 'again', click: () => go() }, 'Read the request again');
      outcome.append(html('p', {}, error.message), again);
      outcome.scrollIntoView({ block: 'nearest' });
      if (outcome.isConnected) main.ariaBusy = 'false';
    }
  };
  const button = (text, approves) =>
    html('button', { type: 'button', id: text.toLowerCase(), click: () => decide(approves) }, text);
  // It is no form, so that Enter after a reason decides nothing.
  const controls = [field('Reason (optional)', reason), button('Approve', true), button('Reject', false)];
  return [html('div', { class: 'decision' }, controls), outcome];
}

function one(request) {
  const { ticket, revision, author, reason, createdAt, verdict, cost } = request;
  const warnings = decided.revision === revision ? decided.warnings : [];
  decided = {};
  const entries = html('a', { href: linkTo(filter(), { part: 'journal', ticket }) }, 'Its journal');
  return card(
    null,
    html('div', { class: 'bar' }, html('h2', {}, ticket), standing(request)),
    reason && html('p', { class: 'said' }, reason),
    note('Asked by ', words(author), ` on ${moment(createdAt)}. Revision ${revision}. `, entries),
    verdict && html('p', { class: 'said', id: 'verdict', role: 'status' }, verdict),
    warnings.map((warning) => html('p', { class: 'notice' }, warning)),
    diff(request.diff),
    cost && html('p', { class: 'said', id: 'cost' }, cost),
    decision(request),
  );
}

export async function requests(ask) {
  const { request: ticket } = here();
  const { items } = await ask('requests', { ticket });
  if (ticket) {
    const found = items.find((each) => each.ticket === ticket.toUpperCase());
    const all = note(html('a', { href: link({ request: undefined }) }, 'All requests'));
    return found ? [all, one(found)] : state('empty', 'There is no such request here', all);
  }
  if (items.length) return list(items);
  const command = html('code', {}, 'ya request -f FILE --ticket TICKET');
  return state('empty', 'Nobody wants to change anything', note('A change is put up for review with ', command, '.'));
}
