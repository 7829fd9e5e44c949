// Tables, each of which can be saved for a spreadsheet.

import { html } from './dom.js';
import { figure } from './format.js';

/** A column of figures. The file has them unrounded. */
export const amount = (title, kind, value) => ({
  title,
  kind: `number ${kind}`,
  value,
  cell: (row) => figure(value(row)),
});

const textOf = (content) =>
  [content]
    .flat(Infinity)
    .filter(Boolean)
    .map((part) => part.textContent ?? part)
    .join(' ')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();

/** A spreadsheet would run a text that starts like a formula, quoted or not. In some, a semicolon starts a cell. */
const quoted = (text) => `"${text.replace(/(?<=^|;)(?=\s*[=+\-@])/g, "'").replaceAll('"', '""')}"`;

function sheet(columns, rows) {
  const field = ({ value, cell }, row) => {
    if (!value) return quoted(textOf(cell(row)));
    return Number.isFinite(value(row)) ? Math.round(value(row) * 1e6) / 1e6 : '';
  };
  const kept = columns.filter(({ kind }) => kind !== 'trend');
  const lines = [
    kept.map(({ title }) => quoted(textOf(title))),
    ...rows.map((row) => kept.map((one) => field(one, row))),
  ];
  return lines.map((line) => `${line.join(',')}\r\n`).join('');
}

function save(text) {
  // Without the mark, Excel takes the file for the system's code page.
  const href = URL.createObjectURL(new Blob(['\ufeff', text], { type: 'text/csv' }));
  html('a', { href, download: `${document.title.replace(/[^\p{L}\p{N}]+/gu, '-').toLowerCase()}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A column has a `title`, a `cell` function of the row, and perhaps a `kind`, which is its class. */
export function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const head = ({ title, kind, sorted }) => html('th', { scope: 'col', class: kind, 'aria-sort': sorted }, title);
  const line = (row) =>
    html(
      'tr',
      {},
      shown.map(({ title, cell, kind }) => html('td', { class: kind, 'data-title': textOf(title) }, cell(row))),
    );
  return html(
    'div',
    { class: 'scroll' },
    html('table', {}, html('thead', {}, html('tr', {}, shown.map(head))), html('tbody', {}, rows.map(line))),
    html('button', { type: 'button', class: 'save', click: () => save(sheet(shown, rows)) }, 'Save as CSV'),
  );
}
