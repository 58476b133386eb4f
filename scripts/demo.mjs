// Synthesizes the example, changes one image, prints the plan, and shows a typo being refused. It needs no AWS.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '..');
const CDK = createRequire(import.meta.url).resolve('aws-cdk/bin/cdk');
const offline = JSON.parse(readFileSync(join(ROOT, 'scripts/offline-env.json'), 'utf8'));
// The tests run the CDK's template validator, which would be most of the demo's time.
const env = { ...process.env, ...offline, CDK_VALIDATION: 'false' };
const scratch = mkdtempSync(join(tmpdir(), 'rollsafe-demo-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));

function synth(folder, image) {
  const flags = ['--output', folder, ...(image ? ['-c', `image.function=${image}`] : [])];
  console.log(`$ cdk synth ${flags.join(' ')}`);
  const args = [CDK, 'synth', '--quiet', '--no-notices', ...flags.with(1, join(scratch, folder))];
  return spawnSync(process.execPath, args, { cwd: ROOT, env, encoding: 'utf8' });
}

function check(ok, { stderr }) {
  if (ok) return;
  console.error(stderr ?? '', '\nThe demo did not go as it should.');
  process.exit(1);
}

console.log('1. Synthesize the example: Hydro on EKS.\n');
const before = synth('before');
check(before.status === 0, before);

console.log('\n2. Change the function image, and plan the change.\n');
const after = synth('after', 'example.com/hydro/cloudburst:1.1');
check(after.status === 0, after);
console.log('$ rollsafe plan before after\n');
const command = [join(ROOT, 'dist/bin/rollsafe.js'), 'plan', 'before', 'after'];
const plan = spawnSync(process.execPath, command, { cwd: scratch, stdio: 'inherit' });
check(plan.status === 0, plan);

console.log('\n3. Make the typo that "kubectl set image" accepts.\n');
const typo = synth('typo', 'hydroproject/cloudburst,');
const [refusal] = /^refused: .*/m.exec(typo.stderr) ?? [];
check(typo.status !== 0 && refusal, typo);
console.log(refusal);
