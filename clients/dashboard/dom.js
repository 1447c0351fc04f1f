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
 * The result does nothing while an earlier call of it is under way.
 * @param {() => unknown} action
 */
export function singly(action) {
  let isRunning = false;
  return async () => {
    if (isRunning) return;
    isRunning = true;
    try {
      await action();
    } finally {
      isRunning = false;
    }
  };
}

/**
 * A double click submits once.
 * @param {string} id
 * @param {() => unknown} action
 */
export function onSubmit(id, action) {
  const run = singly(action);
  byId(id).addEventListener('click', (event) => {
    if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
  });
  byId(id).addEventListener('submit', (event) => {
    event.preventDefault();
    run();
  });
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [description] Tells it from others of that label, or fillTable() would keep one for another.
 */
export function button(label, action, description) {
  const node = element('button', 'quiet', label);
  if (description) node.ariaLabel = node.title = description;
  node.addEventListener('click', singly(action));
  return node;
}

/** @param {Element | null} node */
const nameOf = (node) => node?.getAttribute('aria-label') ?? node?.textContent;

/**
 * Replaces the cells that have changed, and keeps the keyboard on the button that it was on.
 * @param {string} id
 * @param {(Node | string)[][]} rows
 */
export function fillTable(id, rows) {
  const table = /** @type {HTMLTableElement} */ (byId(id));
  const headings = table.rows[0].cells;
  const body = table.tBodies[0];
  const focused = body.contains(document.activeElement) ? document.activeElement : null;
  const fresh = rows.map((cells) => cells.map((cell, i) => element('td', headings[i].className, cell)));
  if (rows.length === 0) fresh.push([Object.assign(element('td', 'muted', body.dataset.empty ?? ''), { colSpan: headings.length })]);
  while (body.rows.length > fresh.length) body.deleteRow(-1);
  fresh.forEach((cells, index) => {
    const row = body.rows[index] ?? body.insertRow();
    if (row.cells.length !== cells.length) row.replaceChildren(...cells);
    else cells.forEach((cell, i) => cell.isEqualNode(row.cells[i]) || row.cells[i].replaceWith(cell));
  });
  if (focused && !focused.isConnected) {
    [...body.querySelectorAll('button')].find((node) => nameOf(node) === nameOf(focused))?.focus({ preventScroll: true });
  }
}

const numbers = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {number} value */
export const compact = (value) => (value < 10000 ? value.toLocaleString('en', { maximumFractionDigits: 1 }) : numbers.format(value));

/** @param {number} ms since the Unix epoch */
export const clock = (ms) => new Date(ms).toLocaleTimeString([], { hour12: false });
