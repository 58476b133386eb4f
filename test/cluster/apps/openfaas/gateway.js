// A stand-in for the OpenFaaS gateway: it passes everything to the provider, and is gone at once on SIGTERM.
const { readFileSync } = require('node:fs');
const { createServer } = require('node:http');
const { forward } = require('./forward');

const { functions_provider_url: provider, secret_mount_path: secrets } = process.env;
const login = ['user', 'password'].map((part) => readFileSync(`${secrets}/basic-auth-${part}`, 'utf8')).join(':');

process.on('SIGTERM', () => process.exit(2));
createServer((_request, response) => response.end('OK')).listen(8082);
createServer((request, response) => {
  if (request.url !== '/system/info') forward(provider + request.url.slice(1), response);
  else response.writeHead(request.headers.authorization === `Basic ${btoa(login)}` ? 200 : 401).end();
}).listen(8080);
