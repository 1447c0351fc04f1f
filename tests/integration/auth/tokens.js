// JWTs made with Node's own cryptography.
import { constants, createHmac, createPrivateKey, createPublicKey, generateKeyPairSync, sign } from 'node:crypto';

const encode = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

export const inSeconds = (seconds) => Date.now() / 1000 + seconds;

const CURVES = { ES256: 'P-256', ES384: 'P-384', ES512: 'P-521' };

function keyTypeOf(alg) {
  if (alg in CURVES) return ['ec', { namedCurve: CURVES[alg] }];
  return alg.startsWith('Ed') ? ['ed25519'] : ['rsa', { modulusLength: 2048 }];
}

const digestOf = (alg) => (alg.startsWith('Ed') ? null : `sha${alg.slice(2)}`);

function issuer(header, signatureOf) {
  return (claims = {}, headerChanges = {}) => {
    const text = `${encode({ ...header, ...headerChanges })}.${encode({ exp: inSeconds(600), ...claims })}`;
    return `${text}.${signatureOf(Buffer.from(text)).toString('base64url')}`;
  };
}

/** A function `(claims, headerChanges)` that makes tokens with a shared secret. */
export const hmacIssuer = (secret, alg = 'HS256') =>
  issuer({ alg }, (text) => createHmac(digestOf(alg), secret).update(text).digest());

/** The same with a private key. */
export function privateKeyIssuer(alg, key, kid) {
  const pss = alg.startsWith('PS') && {
    padding: constants.RSA_PKCS1_PSS_PADDING,
    saltLength: constants.RSA_PSS_SALTLEN_DIGEST,
  };
  return issuer({ alg, kid }, (text) => sign(digestOf(alg), text, { key, dsaEncoding: 'ieee-p1363', ...pss }));
}

/** The same with a fresh key pair: the function's `privateKey`, and in public its `pem` and `jwk`. */
export function keyIssuer(alg, kid, keyType = keyTypeOf(alg)) {
  // Node can deadlock if it collects the generator's garbage while it exports a key object from there.
  const [type, options] = keyType;
  const generated = generateKeyPairSync(type, { ...options, privateKeyEncoding: { type: 'pkcs8', format: 'pem' } });
  const privateKey = createPrivateKey(generated.privateKey);
  const publicKey = createPublicKey(privateKey);
  return Object.assign(privateKeyIssuer(alg, privateKey, kid), {
    privateKey,
    pem: publicKey.export({ type: 'spki', format: 'pem' }),
    jwk: { ...publicKey.export({ format: 'jwk' }), kid },
  });
}

/** `token` with other claims under its old signature. */
export const withClaims = (token, claims) => token.replace(/\..*\./, `.${encode({ exp: inSeconds(600), ...claims })}.`);

/** Gives a client a new token, and resolves to the data of the confirmation. */
export async function refresh(client, token) {
  await client.send('crier:refresh', { token });
  return JSON.parse((await client.until('crier:refreshed')).data);
}
