// Throwaway certificates, made by the openssl command.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './cleanup.js';
import { run } from './process.js';

/** A self-signed certificate: the paths `cert` and `key`, and `pem` for a client to trust. */
export async function makeCertificate(owner, { name = 'crier test', hosts = 'IP:127.0.0.1,DNS:localhost' } = {}) {
  const folder = temporaryFolder(owner);
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const { code, stderr } = await run(owner, 'openssl', [
    ...'req -x509 -nodes -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' '),
    ...['-subj', `/CN=${name}`, '-addext', `subjectAltName=${hosts}`, '-keyout', key, '-out', cert],
  ]);
  assert.equal(code, 0, stderr);
  return { cert, key, pem: readFileSync(cert, 'utf8') };
}
