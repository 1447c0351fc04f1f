// A stand-in for an identity provider. It asks for no password, and forgets everything when it stops.
import { createPublicKey, generateKeyPairSync, randomUUID, sign } from 'node:crypto';

const TOKEN_SECONDS = Number(process.env.TOKEN_SECONDS ?? 60);
// As PEM, since Node can deadlock in exporting a key object that it has just generated.
const { publicKey, privateKey } = generateKeyPairSync('ec', {
  namedCurve: 'P-256',
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});
const kid = randomUUID();

export const keySet = { keys: [{ ...createPublicKey(publicKey).export({ format: 'jwk' }), kid, use: 'sig', alg: 'ES256' }] };

/** Each user's organisations. */
export const memberships = new Map([
  ['ann', new Set(['acme', 'globex'])],
  ['bob', new Set(['acme'])],
  ['cy', new Set(['globex'])],
]);

/** Each session's user. @type {Map<string, string>} */
export const sessions = new Map();

/** @param {string} user */
export function signIn(user) {
  const session = randomUUID();
  sessions.set(session, user);
  return session;
}

/** @param {string} user */
export function endSessions(user) {
  for (const [session, owner] of sessions) if (owner === user) sessions.delete(session);
}

/** A token that knows nothing of crier: `jwt_channels` turns its `orgs` into channels. @param {string} user */
export function issueToken(user) {
  const encode = (/** @type {object} */ part) => Buffer.from(JSON.stringify(part)).toString('base64url');
  const iat = Date.now() / 1000;
  const claims = {
    iss: 'inbox-provider',
    aud: 'inbox',
    sub: user,
    iat,
    exp: Math.ceil(iat + TOKEN_SECONDS),
    orgs: [...(memberships.get(user) ?? [])],
  };
  const text = `${encode({ alg: 'ES256', typ: 'JWT', kid })}.${encode(claims)}`;
  const signature = sign('sha256', Buffer.from(text), { key: privateKey, dsaEncoding: 'ieee-p1363' });
  return `${text}.${signature.toString('base64url')}`;
}
