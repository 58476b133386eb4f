// A stand-in for a function whose calls take a while, and whose server is gone at once on SIGTERM.
const { readFileSync } = require('node:fs');
const { createServer } = require('node:http');

const greeting = readFileSync('/var/openfaas/secrets/greeting', 'utf8');

process.on('SIGTERM', () => process.exit(0));
createServer((request, response) => {
  if (request.url === '/_/health') response.end('OK');
  else setTimeout(() => response.end(`${greeting} ${process.env.VERSION}`), 500);
}).listen(8080);
