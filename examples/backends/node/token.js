import { createHmac } from 'node:crypto';

/** @param {object} value */
const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/** Returns a JWT that lasts an hour. @param {string} userId */
export function token(userId) {
  const claims = {
    sub: userId,
    channels: [`private-user-${userId}`, 'presence-lobby'],
    exp: Math.floor(Date.now() / 1000) + 3600,
  };
  const signed = `${encode({ alg: 'HS256', typ: 'JWT' })}.${encode(claims)}`;
  const secret = /** @type {string} */ (process.env.CRIER_JWT_SECRET);
  return `${signed}.${createHmac('sha256', secret).update(signed).digest('base64url')}`;
}
