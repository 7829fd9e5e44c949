// The journal: who changed, approved or was refused what, and when.

import { badge, card, field, html, note, state, words } from './dom.js';
import { DAY, count, date, iso } from './format.js';
import { go, here, link } from './place.js';
import { table } from './table.js';

/** Each kind of entry, and its tone. */
const KINDS = new Map(
  Object.entries({
    Change: 'plain',
    Refusal: 'bad',
    Finding: 'warn',
    Request: 'plain',
    Approval: 'good',
    Revocation: 'bad',
    Incident: 'warn',
    Policy: 'plain',
    Exception: 'warn',
    Freeze: 'plain',
    Glass: 'bad',
    Interview: 'warn',
    Gap: 'warn',
  }),
);
const USUAL_ENTRIES = 100;
const MOST_ENTRIES = 2000;

/** The question's filter. A chosen last day is included. */
function wanted({ person, ticket, kind, since, until, everywhere }) {
  const [start, end] = [since ? Date.parse(since) : -Infinity, until ? Date.parse(until) + DAY : Infinity];
  if (!(start < end)) throw new RangeError('The days must be dates, with the earlier one first.');
  return {
    allNamespaces: Boolean(everywhere),
    person: person || undefined,
    ticket: ticket || undefined,
    kinds: KINDS.has(kind) ? [kind] : [],
    since: since ? iso(start) : undefined,
    until: until ? iso(end) : undefined,
  };
}

function filters(place) {
  const input = (id, type) => html('input', { id, type, value: place[id], spellcheck: 'false' });
  const options = (id, all) =>
    html(
      'select',
      { id },
      all.map(([value, text]) => html('option', { value, selected: value === place[id] }, text)),
    );
  const fields = [
    ['Person', input('person')],
    ['Ticket', input('ticket')],
    ['Kind', options('kind', [['', 'Any'], ...[...KINDS.keys()].map((kind) => [kind, kind])])],
    ['First day', input('since', 'date')],
    ['Last day', input('until', 'date')],
    ['Namespaces', options('everywhere', Object.entries({ '': 'This one', yes: 'All' }))],
  ];
  const submit = (event) => {
    event.preventDefault();
    const chosen = fields.map(([, { id, value }]) => [id, value.trim() || undefined]);
    go(link({ ...Object.fromEntries(chosen), all: undefined }));
  };
  const labelled = fields.map(([label, control]) => field(label, control));
  return html('form', { class: 'filters', submit }, labelled, html('button', { id: 'search' }, 'Show'));
}

async function entries(ask, place) {
  const last = place.all ? MOST_ENTRIES : USUAL_ENTRIES;
  const { items, truncated } = await ask('journal', { filter: wanted(place), last });
  if (!items.length) return state('empty', 'Nothing is on record', note('No entry fits these filters.'));
  const who = ({ account, approvedBy }) => [account, approvedBy && note('approved by ', words(approvedBy.join(', ')))];
  const more = place.all
    ? ['Narrow the filters, or run ', html('code', {}, 'ya journal -o csv'), '.']
    : html('a', { href: link({ all: 'yes' }), id: 'more' }, 'List more.');
  return card(
    null,
    table(
      [
        { title: 'Time', sorted: 'descending', cell: ({ time }) => `${date(time)}, ${iso(time).slice(11, 19)}` },
        place.everywhere && { title: 'Namespace', cell: (entry) => entry.namespace },
        { title: 'Kind', cell: ({ kind }) => badge(KINDS.get(kind) ?? 'plain', kind) },
        { title: 'Person', kind: 'prose', cell: who },
        { title: 'Ticket', cell: ({ ticket }) => ticket && html('a', { href: link({ ticket }) }, ticket) },
        { title: 'What, and why', kind: 'prose', cell: ({ what, reason }) => [what, reason && note(reason)] },
      ],
      items.toReversed(),
    ),
    truncated && note(`These are the latest ${count(items.length, 'entry', 'entries')}. `, more),
  );
}

export async function journal(ask, refusal) {
  const place = here();
  // The filters stay, since one of them may be what was refused.
  return [filters(place), await entries(ask, place).catch(refusal)];
}
