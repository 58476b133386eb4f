// A WebSocket server that tells each client its pod and version. With DRAIN=off it closes everything on SIGTERM.
const { readFileSync } = require('node:fs');
const { createServer, get } = require('node:http');
const { hostname } = require('node:os');
const { WebSocketServer } = require('ws');
const { drainSockets } = require('../../../lib/drain');

const { version, crash } = JSON.parse(readFileSync('/app/settings.json', 'utf8'));
if (crash) throw new Error('cannot open the database');

const server = createServer((_request, response) => response.end(version));
const sockets = new WebSocketServer({ server });
sockets.on('headers', (headers) => headers.push(`x-version: ${version}`, `x-pod: ${hostname()}`));
sockets.on('connection', (socket) => socket.on('error', console.error));

if (process.env.DRAIN === 'off') process.on('SIGTERM', () => process.exit(0));
else drainSockets(server, { sockets });

// The test decides how long each pod takes to start, by holding back this answer.
get(process.env.STARTER_URL, { agent: false }, (response) => response.resume().on('end', () => server.listen(8080)));
