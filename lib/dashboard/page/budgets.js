// Each unit's budget, and how it stands.

import { badge, card, choices, gauge, html, note, state } from './dom.js';
import { date, percent } from './format.js';
import { here, link } from './place.js';
import { heading, unit } from './reports.js';
import { amount, table } from './table.js';

/** Below this part of the quarter so far, a line says how much it rests on. */
const WELL_MEASURED = 0.95;

function standing({ approved, spent, forecast: atEnd, runsOut }) {
  if (!approved) return badge('plain', 'No budget');
  if (!Number.isFinite(spent ?? atEnd)) return badge('plain', 'Not measured');
  if (!runsOut) return badge('good', 'Within budget');
  const isOver = spent > approved;
  return [
    badge(...(isOver ? ['bad', 'Over budget'] : ['warn', 'Will run over'])),
    note(`${isOver ? 'Ran' : 'Runs'} out on ${date(runsOut)}`),
  ];
}

export async function budgets(ask) {
  const { quarter, units, withheld, currency } = await ask('budgets', { quarter: here().quarter });
  const [year, number] = quarter.split('Q').map(Number);
  const near = [-1, 0, 1]
    .map((away) => year * 4 + number - 1 + away)
    .map((at) => `${Math.floor(at / 4)}Q${(at % 4) + 1}`);
  const top = heading(
    'Budgets',
    choices(
      'Quarter',
      near.map((each) => [each, link({ quarter: each }), each === quarter]),
    ),
  );
  if (withheld) return [top, state('empty', 'No budgets to show', note(withheld))];
  if (!units.length) {
    return [
      top,
      state(
        'empty',
        `Nobody has asked for anything in ${quarter}`,
        note(
          'Be the first: ',
          html('code', {}, `ya budget request --unit UNIT --quarter ${quarter} --rv 400 --reason …`),
        ),
      ),
    ];
  }
  const share = ({ approved, spent, forecast: atEnd }) =>
    approved &&
    html(
      'span',
      { class: 'beside' },
      gauge(Math.max(approved, spent, atEnd), ['asked', 0, atEnd ?? 0], ['taken', 0, spent ?? 0], ['mark', approved]),
      html('span', {}, percent((spent ?? NaN) / approved)),
    );
  const column = (title, field) => amount(title, field, (row) => row[field]);
  const covers = ({ measured }) => (measured ?? 1) < WELL_MEASURED && note(`${percent(measured)} was measured`);
  const verdict = ({ decision }) =>
    decision
      ? [
          badge(decision.verdict === 'Approved' ? 'good' : 'bad', decision.verdict),
          note([`by ${decision.by}`, decision.comment].filter(Boolean).join(': ')),
        ]
      : badge('plain', 'Pending');
  return [
    top,
    card(
      `Mean requested RV in ${quarter}`,
      table(
        [
          unit,
          column('Approved', 'approved'),
          column('Pending', 'pending'),
          column('Used', 'used'),
          column('At the quarter’s end', 'forecast'),
          currency && column(`Approved, ${currency}`, 'approvedCost'),
          currency && column(`${currency} so far`, 'cost'),
          { title: 'Spent so far', kind: 'wide', cell: share },
          { title: 'Standing', cell: (row) => [standing(row), covers(row)] },
        ],
        units,
      ),
    ),
    card(
      'Requests',
      table(
        [
          unit,
          column('RV', 'rv'),
          { title: 'Reason', kind: 'prose', cell: (row) => [row.reason, note(`by ${row.requestedBy}`)] },
          { title: 'Decision', kind: 'prose', cell: verdict },
        ],
        units.flatMap((row) => row.requests),
      ),
    ),
    note('The mark is the approved amount. A unit that runs short may file a further request, as is traditional.'),
  ];
}
