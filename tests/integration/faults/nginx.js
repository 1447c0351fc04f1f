// A real nginx that deals requests out in turn, with no stickiness.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child, Endpoint, freePort, temporaryFolder, waitFor } from '../support/index.js';

const TEMPORARY_PATHS = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];

const configuration = (folder, port, nodes) => `
daemon off;
master_process off;
pid ${folder}/nginx.pid;
events { worker_connections 4096; }
http {
  access_log off;
  ${TEMPORARY_PATHS.map((name) => `${name}_temp_path ${folder}/${name};`).join('\n')}
  client_max_body_size 0;
  map $http_upgrade $connection_upgrade { default upgrade; '' close; }
  upstream crier {
    ${nodes.map((node) => `server 127.0.0.1:${node.port} max_fails=0;`).join('\n')}
  }
  server {
    listen 127.0.0.1:${port};
    location / {
      proxy_pass http://crier;
      proxy_http_version 1.1;
      proxy_set_header Host $http_host;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $connection_upgrade;
    }
  }
}`;

/** Resolves to its Endpoint. */
export async function startNginx(owner, nodes) {
  const folder = temporaryFolder(owner);
  const port = await freePort();
  const file = join(folder, 'nginx.conf');
  writeFileSync(file, configuration(folder, port, nodes));
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = new Child(owner, 'nginx', ['-e', 'stderr', '-p', folder, '-c', file], { env });
  const endpoint = new Endpoint({ url: `http://127.0.0.1:${port}` });
  await waitFor(async () => nginx.status || (await endpoint.request('/healthz')).status === 200, 'nginx');
  if (nginx.status) throw new Error(`nginx exited:\n${nginx.output}`);
  return endpoint;
}
