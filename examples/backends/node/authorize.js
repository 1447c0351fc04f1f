import { createHmac } from 'node:crypto';

/**
 * Returns the JSON answer for the client, or null to refuse with 403.
 * @param {string} userId @param {string} socketId @param {string} channel
 */
export function authorize(userId, socketId, channel) {
  const allowed = [`private-user-${userId}`, 'presence-lobby'].includes(channel);
  if (!allowed || !/^\d+\.\d+$/.test(socketId)) return null;
  const grant = channel.startsWith('presence-')
    ? { channel_data: JSON.stringify({ user_id: userId }) }
    : {};
  const signed = [socketId, channel, ...Object.values(grant)].join(':');
  const secret = /** @type {string} */ (process.env.CRIER_APP_SECRET);
  const signature = createHmac('sha256', secret).update(signed).digest('hex');
  return JSON.stringify({ auth: `crier:${signature}`, ...grant });
}
