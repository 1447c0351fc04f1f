// Builds the page from nodes and never from markup, so that clients' text stays text.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {string} text
 * @param {string} className
 */
export function say(node, text, className) {
  Object.assign(node, { textContent: text, className });
}

/**
 * @param {string} id
 * @param {() => void} action
 */
export function onSubmit(id, action) {
  byId(id).addEventListener('submit', (event) => {
    event.preventDefault();
    action();
  });
}

/**
 * Replaces a table's rows, unless they are the same or the keyboard is among them.
 * @param {string} id
 * @param {(Node | string)[][]} rows
 */
export function fillTable(id, rows) {
  const table = /** @type {HTMLTableElement} */ (byId(id));
  const headings = table.rows[0].cells;
  const body = table.tBodies[0];
  const fresh = rows.map((cells) => element('tr', '', ...cells.map((cell, i) => element('td', headings[i].className, cell))));
  if (rows.length === 0) {
    const cell = Object.assign(element('td', 'muted', body.dataset.empty ?? ''), { colSpan: headings.length });
    fresh.push(element('tr', '', cell));
  }
  const isSame = fresh.map((row) => row.textContent).join('') === body.textContent;
  if (!isSame && !body.querySelector(':focus-visible')) body.replaceChildren(...fresh);
}

const numbers = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {number} value */
export const compact = (value) => (value < 10000 ? value.toLocaleString('en', { maximumFractionDigits: 1 }) : numbers.format(value));

/** @param {number} ms since the Unix epoch */
export const clock = (ms) => new Date(ms).toLocaleTimeString([], { hour12: false });
