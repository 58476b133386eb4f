// A stand-in for an ordinary web server: slow to start, and gone at once on SIGTERM.
const { readFileSync } = require('node:fs');
const { createServer } = require('node:http');

const { version, startSeconds = 2, crash, neverReady } = JSON.parse(readFileSync('/app/settings.json', 'utf8'));

process.on('SIGTERM', () => process.exit(0));
console.log(`starting ${version}`);
if (crash) {
  console.error('fatal: cannot open the database');
  process.exit(1);
}

const server = createServer((_request, response) => response.writeHead(neverReady ? 503 : 200).end(version));
setTimeout(() => server.listen(Number(process.env.PORT ?? 8080)), startSeconds * 1000);
