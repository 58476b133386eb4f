import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { LAB, ROOT, run, start } from './process';

/** Node and busybox, with no entry point of its own. */
export const BASE_IMAGE = 'lab/node:1';

/** Pushes an image whose top layer `fill` writes. */
export async function pushImage(name: string, entryPoint: string[], fill: (root: string) => unknown, base = '') {
  const root = mkdtempSync(join(tmpdir(), 'rollsafe-image-'));
  try {
    await fill(root);
    await run('chmod', ['-R', 'a+rX', root]);
    await run(LAB, ['image', name, root, ...entryPoint], { env: { LAB_BASE: base } });
    return name;
  } finally {
    rmSync(root, { recursive: true });
  }
}

/** Pushes {@link BASE_IMAGE} unless the lab has it. */
export async function pushBaseImage() {
  if ((await start('crane', ['digest', `10.77.0.1:5000/${BASE_IMAGE}`]).done).code === 0) return;
  await pushImage(BASE_IMAGE, ['/bin/node'], async (root) => {
    const copy = (from: string, to: string) => cpSync(from, join(root, to), { dereference: true });
    copy(process.execPath, 'bin/node');
    for (const library of (await run('ldd', [process.execPath])).match(/\/\S+/g) ?? []) copy(library, library);
    copy('/bin/busybox', 'bin/busybox');
    for (const name of (await run('/bin/busybox', ['--list'])).split('\n')) {
      if (name && name !== 'busybox') symlinkSync('busybox', join(root, 'bin', name));
    }
    mkdirSync(join(root, 'tmp'));
    await run('chmod', ['1777', join(root, 'tmp')]);
  });
}

/** Pushes an image that runs a bundled script, which finds `settings` in /app/settings.json. */
export function pushNodeApp(name: string, script: string, settings: object = {}) {
  const fill = (root: string) => {
    const outfile = join(root, 'app/main.js');
    buildSync({ entryPoints: [script], outfile, bundle: true, platform: 'node', logLevel: 'error' });
    writeFileSync(join(dirname(outfile), 'settings.json'), JSON.stringify(settings));
  };
  return pushImage(name, ['/bin/node', '/app/main.js'], fill, BASE_IMAGE);
}

/** Pushes the stand-in web server, which answers with its image's name. See test/cluster/apps/web.js. */
export function pushWebApp(
  name: string,
  settings: { startSeconds?: number; crash?: boolean; neverReady?: boolean } = {},
) {
  return pushNodeApp(name, join(ROOT, 'test/cluster/apps/web.js'), { version: name, ...settings });
}
