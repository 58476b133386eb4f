// Bundles the deploy Lambda into dist/lambda, which `Release` ships as an asset.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { build } from 'esbuild';

const outfile = 'dist/lambda/index.js';
const { outputFiles } = await build({
  entryPoints: ['lib/rollout/lambda/index.ts'],
  outfile,
  bundle: true,
  platform: 'node',
  target: 'node20',
  // The Lambda runtime supplies the AWS SDK.
  external: ['@aws-sdk/*'],
  // The bundle names each module's path. Through a linked node_modules it must be the same, or its hash would change.
  preserveSymlinks: true,
  logLevel: 'warning',
  write: false,
});

// Every synth of the example runs this, and another may be reading the file.
const [{ text }] = outputFiles;
if (!existsSync(outfile) || readFileSync(outfile, 'utf8') !== text) {
  mkdirSync(dirname(outfile), { recursive: true });
  writeFileSync(outfile, text);
}
