import { spawnSync } from 'node:child_process';
import { LAB } from '../test/cluster/support/process';

/** Runs a benchmark's script again inside the lab, and `main` there. It starts and stops the lab unless one is running. */
export function inLab(script: string, main: () => Promise<void>) {
  if (process.argv.includes('--in-lab')) return void main();
  const lab = (...args: string[]) =>
    spawnSync(LAB, args, { stdio: ['ignore', args[0] === 'run' ? 'inherit' : 'ignore', 'inherit'] }).status === 0;
  const isOurs = !lab('running');
  const ready =
    lab('install') && (!isOurs || (lab('down') && lab('up', 'function', 'function', 'function', 'general')));
  if (!ready || !lab('run', process.execPath, '--import', 'tsx', script, '--in-lab')) process.exitCode = 1;
  if (isOurs) lab('down');
}
