import { now, sleep } from './clock';

const TICK_SECONDS = 0.02;
/** Time lost beyond this, to a blocked event loop, is spread over the rest of the window instead of sent as a burst. */
const MAX_STEP_SECONDS = 0.1;

/** Calls each function once, evenly over the window. It stops early once `isDone`. */
export async function pace(calls: readonly (() => void)[], seconds: number, isDone: () => boolean): Promise<void> {
  // Without an offset of its own, each of many pods with few sockets would close them at the same instants.
  const offset = Math.random();
  const end = now() + seconds;
  let progress = 0;
  let called = 0;
  for (let last = now(); called < calls.length && !isDone();) {
    await sleep(TICK_SECONDS);
    const step = Math.min(now() - last, MAX_STEP_SECONDS);
    last = now();
    progress = last >= end ? calls.length : progress + ((calls.length - progress) * step) / (end - last + step);
    while (called < Math.floor(progress + offset)) calls[called++]?.();
  }
}
