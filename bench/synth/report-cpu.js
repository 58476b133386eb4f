// Loaded before an app: writes its CPU seconds, of all its threads, to descriptor 3.
const { writeSync } = require('node:fs');
const { isMainThread } = require('node:worker_threads');

process.on('exit', () => {
  const { user, system } = process.cpuUsage();
  if (isMainThread) writeSync(3, String((user + system) / 1e6));
});
