// Builds elements. A string always becomes a text node, so no name can become markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    // The Content-Security-Policy allows no `style` attribute, and does allow this.
    else if (name.startsWith('--')) element.style.setProperty(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

export const card = (title, ...children) =>
  html('section', { class: 'card' }, title && html('h2', {}, title), children);

export const note = (...children) => html('p', { class: 'note' }, children);

/** Stands where a report would, when it is empty or has failed. */
export const state = (kind, title, ...children) =>
  html(
    'section',
    { class: `card state ${kind}`, role: kind === 'error' ? 'alert' : 'status' },
    html('h2', {}, title),
    children,
  );

export const field = (label, control) => html('label', { class: 'field' }, label, control);

/** Somebody's own words, whose direction must not spill over to ours. */
export const words = (text) => text && html('bdi', {}, text);

export const badge = (tone, text) => html('span', { class: `badge ${tone}` }, text);

/** Links of which one is chosen. Each is its text, its address and whether it is the one. */
export const choices = (label, links) =>
  html(
    'nav',
    { class: 'choices', 'aria-label': label },
    links.map(([text, href, chosen]) =>
      html('a', { href, 'aria-current': chosen && 'true', id: `${label}-${text}`.replaceAll(' ', '-') }, text),
    ),
  );

/** A track with parts on it. Each is its class, and where it starts and ends between 0 and `top`. */
export function gauge(top, ...parts) {
  const at = (value) => `${(100 * Math.min(value, top)) / (top || 1)}%`;
  return html(
    'span',
    { class: 'gauge', 'aria-hidden': 'true' },
    parts
      .filter(Boolean)
      .map(([kind, from, to = from]) => html('i', { class: kind, '--from': at(from), '--to': at(to) })),
  );
}
