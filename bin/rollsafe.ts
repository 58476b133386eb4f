#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { main } from '../lib/cli/main';

// A reader such as `head` may close the pipe early; the exit code still tells the verdict.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const { version } = JSON.parse(readFileSync(require.resolve('rollsafe/package.json'), 'utf8')) as { version: string };
void main(process.argv.slice(2), version).then((exitCode) => {
  process.exitCode = exitCode;
});
