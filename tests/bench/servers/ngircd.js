import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../../integration/support/cleanup.js';
import { freePort } from '../../integration/support/process.js';
import { Server } from './server.js';

const configuration = (port) => `
[Global]
Name = bench.localhost
Info = benchmark
Listen = 127.0.0.1
Ports = ${port}
MotdPhrase = benchmark
[Limits]
MaxConnections = 0
MaxConnectionsIP = 0
MaxPenaltyTime = 0
PingTimeout = 600
[Options]
DNS = no
Ident = no
PAM = no
IncludeDir =
`;

export class Ngircd extends Server {
  static label = 'ngircd';
  static version = () => spawnSync('ngircd', ['--version'], { encoding: 'utf8' }).stdout.match(/[\d.]+/)[0];

  async start(owner) {
    this.port = await freePort();
    const folder = temporaryFolder(owner);
    const file = join(folder, 'ngircd.conf');
    writeFileSync(file, configuration(this.port));
    await this.launch(owner, 'ngircd', ['--nodaemon', '--config', file]);
  }

  subscribe(generator, subscribers) {
    return this.joinIrcRoom(generator, subscribers, this.port);
  }

  publisher(generator, streams) {
    return this.ircPublisher(generator, streams, this.port);
  }
}
