// The freeze calendar: whether the namespace is a museum, and the windows in which it is one.

import { badge, card, html, note } from './dom.js';
import { moment } from './format.js';
import { table } from './table.js';

function standing({ state }) {
  if (state === 'now') return badge('bad', 'Now');
  return state === 'over' ? badge('plain', 'Over') : badge('warn', 'To come');
}

/** The earliest first, and those that are over last. */
const start = ({ startsAt }) => (startsAt ? Date.parse(startsAt) : Number.MAX_SAFE_INTEGER);

export async function calendar(ask) {
  const { frozen, summary, windows } = await ask('calendar');
  const name = (row) => [row.name, row.floor && note(`set by the floor ${row.floor}`)];
  const columns = [
    { title: 'Window', kind: 'prose', cell: name },
    { title: 'State', cell: standing },
    { title: 'Starts, in UTC', cell: (row) => moment(row.startsAt) },
    { title: 'Ends, in UTC', cell: (row) => moment(row.endsAt) },
    { title: 'As scheduled', kind: 'prose', cell: (row) => [`${row.from} – ${row.until}`, note(row.timeZone)] },
    { title: 'Reason', kind: 'prose', cell: (row) => row.reason },
  ];
  const rows = windows.toSorted((one, other) => start(one) - start(other));
  const now = frozen ? badge('bad', 'Frozen') : badge('good', 'Not frozen');
  return [
    card(null, html('div', { class: 'bar' }, html('p', { class: 'said', id: 'summary' }, `${summary}.`), now)),
    rows.length && card(null, table(columns, rows)),
    note('A museum is a namespace in which nothing can be changed. ', html('code', {}, 'ya museum'), ' schedules one.'),
  ];
}
