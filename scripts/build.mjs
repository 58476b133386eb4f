// Builds dist/: JavaScript and declarations, the files that charts ship, and the Lambda bundle.
// Types are checked by `npm run typecheck`, so that an install from git stays quick.
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { build } from 'esbuild';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const flags = ['--noCheck', '--tsBuildInfoFile', 'dist/build.tsbuildinfo'];
const { status } = spawnSync(process.execPath, [tsc, ...flags], { stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);

chmodSync('dist/bin/rollsafe.js', 0o755);
if (existsSync('charts')) {
  cpSync('charts', 'dist/charts', {
    recursive: true,
    filter: (path) => !path.endsWith('.ts') && !/^(\.|__pycache__)/.test(basename(path)),
  });
}

if (existsSync('lib/rollout/lambda/index.ts')) {
  await build({
    entryPoints: ['lib/rollout/lambda/index.ts'],
    outfile: 'dist/lambda/index.js',
    bundle: true,
    platform: 'node',
    target: 'node20',
    // The Lambda runtime supplies the AWS SDK.
    external: ['@aws-sdk/*'],
    logLevel: 'warning',
  });
}
