/** Seconds on a clock that is never set back. */
export function now(): number {
  return performance.now() / 1000;
}

/** Waits for a number of seconds. */
export function sleep(seconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.max(0, Math.ceil(seconds * 1000))));
}
