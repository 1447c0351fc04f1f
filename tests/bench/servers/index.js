import { Crier } from './crier.js';
import { Floor } from './floor.js';
import { Nchan } from './nchan.js';
import { Ngircd } from './ngircd.js';
import { UWebSockets } from './uwebsockets.js';

export const SERVERS = { crier: Crier, uwebsockets: UWebSockets, nchan: Nchan, ngircd: Ngircd, floor: Floor };
