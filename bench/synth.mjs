// CPU time of synth: the example beside the same system in plain CDK and cdk8s, and growth to 1,000 workloads.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeRelease, RELEASE_RESOURCE_TYPE } from '../dist/lib/model/formats/release-properties.js';

const RUNS = 9;
/** For the added seconds: on a virtual machine, single runs of one app differ by more than the target. */
const RUNS_FOR_EXTRA = 41;
/** With template validation off, since the validator's time is the same in both apps and varies by more than this. */
const MAX_EXTRA_SECONDS = 0.4;
/** With it on, as the example and the CDK's default have it. */
const MAX_RATIO = 1.15;
/** Linear growth gives 1, and quadratic growth about 2.5. */
const MAX_GROWTH = 1.3;

const scratch = mkdtempSync(join(tmpdir(), 'rollsafe-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));
const outdir = join(scratch, 'cdk.out');
const CDK_CONTEXT_JSON = JSON.stringify(JSON.parse(readFileSync('cdk.json', 'utf8')).context);

function cpuSeconds(args, validation) {
  rmSync(outdir, { recursive: true, force: true });
  const env = { ...process.env, CDK_CONTEXT_JSON, CDK_OUTDIR: outdir, CDK_VALIDATION: String(validation) };
  const options = { env, encoding: 'utf8', stdio: ['ignore', 'ignore', 'pipe', 'pipe'] };
  const { status, stderr, output } = spawnSync(
    process.execPath,
    ['-r', './bench/synth/report-cpu.js', ...args],
    options,
  );
  if (status !== 0) throw new Error(`${args.join(' ')} failed:\n${stderr}`);
  return Number(output[3]);
}

/** The median time of each app. They take turns, so that a slow minute hits all alike. */
function medians(apps, validation, runs = RUNS) {
  const rounds = Array.from({ length: runs }, () => apps.map((args) => cpuSeconds(args, validation)));
  return apps.map((_, index) => rounds.map((round) => round[index]).sort((a, b) => a - b)[runs >> 1]);
}

function exampleObjectsFile() {
  cpuSeconds(['dist/bin/app.js'], false);
  const { Resources } = JSON.parse(readFileSync(join(outdir, 'Hydro.template.json'), 'utf8'));
  const { Properties } = Object.values(Resources).find(({ Type }) => Type === RELEASE_RESOURCE_TYPE);
  const file = join(scratch, 'objects.json');
  writeFileSync(file, JSON.stringify(decodeRelease(Properties).objects));
  return file;
}

const objects = exampleObjectsFile();
console.log(
  '| Template validation | Plain CDK and cdk8s | rollsafe | Added | Ratio | Target |\n|---|---|---|---|---|---|',
);
for (const validation of [false, true]) {
  const apps = [['bench/synth/plain-app.js', objects], ['dist/bin/app.js']];
  const [plain, ours] = medians(apps, validation, validation ? RUNS : RUNS_FOR_EXTRA);
  const seconds = [plain, ours, ours - plain].map((time) => `${time.toFixed(2)} s`);
  const target = validation ? `a ratio of ${MAX_RATIO}` : `${MAX_EXTRA_SECONDS} s added`;
  console.log(`| ${[validation ? 'on' : 'off', ...seconds, (ours / plain).toFixed(2), target].join(' | ')} |`);
  if (validation ? ours / plain > MAX_RATIO : ours - plain > MAX_EXTRA_SECONDS) process.exitCode = 1;
}

const sizes = [100, 400, 1000];
const times = medians(
  sizes.map((size) => ['bench/synth/fleet-app.js', String(size)]),
  false,
);
const perWorkload = (index) => (times[index] - times[index - 1]) / (sizes[index] - sizes[index - 1]);
console.log('\n| Workloads | CPU time | For each added workload |\n|---|---|---|');
sizes.forEach((size, index) => {
  console.log(
    `| ${size} | ${times[index].toFixed(2)} s | ${index > 0 ? `${(perWorkload(index) * 1000).toFixed(1)} ms` : ''} |`,
  );
});
if (perWorkload(2) / perWorkload(1) > MAX_GROWTH) process.exitCode = 1;
