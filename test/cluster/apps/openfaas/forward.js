const { get } = require('node:http');

/** Answers with what the URL answers, after one attempt. */
exports.forward = (url, response) =>
  get(url, { agent: false }, (answer) => answer.pipe(response.writeHead(answer.statusCode))).on('error', () =>
    response.headersSent ? response.destroy() : response.writeHead(502).end(),
  );
