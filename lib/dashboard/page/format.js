// Figures and times as text. What was not measured is a dash, and never a zero.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const STEPS = { minute: MINUTE, hour: HOUR, day: DAY };

const ABSENT = '–';
const HUNDREDTHS = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const SHORT = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });
const MONTHS = ['Jan', 'Feb', 'Mar', 'Apr', 'May', 'Jun', 'Jul', 'Aug', 'Sep', 'Oct', 'Nov', 'Dec'];

export function figure(value) {
  if (!Number.isFinite(value)) return ABSENT;
  return value > 0 && value < 0.005 ? '<0.01' : HUNDREDTHS.format(value);
}

export const short = (value) => SHORT.format(value);

export const percent = (share) => (Number.isFinite(share) ? `${Math.round(share * 100)}%` : ABSENT);

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString('en')} ${number === 1 ? noun : plural}`;

export function bytes(amount) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(amount, 1)) / 10));
  return `${(amount / 1024 ** power).toFixed(power && 1)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}`;
}

export const iso = (time) => new Date(time).toISOString();
export const month = (time) => MONTHS[new Date(time).getUTCMonth()];
export const day = (time) => `${new Date(time).getUTCDate()} ${month(time)}`;
export const date = (time) => `${day(time)} ${new Date(time).getUTCFullYear()}`;
export const clock = (time) => iso(time).slice(11, 16);
export const moment = (time) => (time ? `${date(time)}, ${clock(time)}` : ABSENT);

/** In its two largest units. */
export function duration(length) {
  const parts = [
    [length / DAY, 'd'],
    [(length % DAY) / HOUR, 'h'],
    [(length % HOUR) / MINUTE, 'min'],
  ];
  const whole = parts.filter(([amount]) => amount >= 1).map(([amount, unit]) => `${Math.floor(amount)} ${unit}`);
  return whole.slice(0, 2).join(' ') || 'under a minute';
}

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
