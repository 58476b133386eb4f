import { spawnSync } from 'node:child_process';

/** Jest's `test`, or `test.skip` on a machine that lacks one of the programs. */
export function testNeeding(...programs: string[]) {
  return programs.every((program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0)
    ? test
    : test.skip;
}
