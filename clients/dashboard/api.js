// The dashboard's calls to the server. The secret lasts as long as the tab.

const STORAGE_KEY = 'crier-secret';

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasSecret = () => sessionStorage.getItem(STORAGE_KEY) !== null;
export const forgetSecret = () => sessionStorage.removeItem(STORAGE_KEY);

/** @param {string} secret */
export function keepSecret(secret) {
  // A header takes bytes, one a character.
  sessionStorage.setItem(STORAGE_KEY, String.fromCharCode(...new TextEncoder().encode(secret)));
}

/**
 * Rejects with a Refusal unless the answer is 200.
 * @param {string} name
 * @param {string} [subject]
 * @param {RequestInit} [init]
 */
export async function call(name, subject = '', init = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem(STORAGE_KEY)}` };
  const response = await fetch(`api/${name}?${new URLSearchParams({ subject })}`, { headers, ...init });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : 'the server cannot be reached');
