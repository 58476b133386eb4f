import { obstacle, waitAtBarrier } from '../../lib/drain/barrier';

const deployment = (status, { replicas = 4, ...metadata }: any = {}) => ({
  metadata: { generation: 2, ...metadata },
  spec: { replicas },
  status: { observedGeneration: 2, ...status },
});
const DONE = { replicas: 4, updatedReplicas: 4, availableReplicas: 4 };
const finished = deployment(DONE);
const rolling = deployment({ replicas: 6, updatedReplicas: 4, availableReplicas: 4 });

describe('the barrier', () => {
  test.each([
    ['a status from before the template changed', deployment(DONE, { generation: 3 }), 'older than the last change'],
    ['no status yet', { ...finished, status: undefined }, 'older than the last change'],
    ['old pods that are not terminating', rolling, '2 old pod(s)'],
    ['a count of zero, which the API leaves out', deployment({ replicas: 4, availableReplicas: 4 }), '4 old pod(s)'],
    ['the eviction of the only pod', deployment({ replicas: 1, updatedReplicas: 1 }, { replicas: 1 }), 'no other pod'],
  ])('holds on %s', (_name, object, reason) => expect(obstacle(object)).toContain(reason));

  test.each([
    ['a finished rollout', finished],
    ['an eviction whose replacement is still starting', deployment({ ...DONE, availableReplicas: 3 })],
    ['a scale-in', deployment(DONE, { replicas: 2 })],
    ['a scale to zero', deployment({}, { replicas: 0 })],
    ['a deleted Deployment', undefined],
    ['a foreground deletion in mid-rollout', deployment(rolling.status, { deletionTimestamp: 'x', generation: 3 })],
  ])('is clear on %s', (_name, object) => expect(obstacle(object)).toBeUndefined());
});

describe('the wait, with a barrier time of 300 s and a settle time of 120 s', () => {
  beforeEach(() => jest.useFakeTimers());
  afterEach(() => jest.useRealTimers());

  /** `stateAt` gives the Deployment, or an error, at a number of seconds after SIGTERM. */
  async function wait(stateAt, isIdle: (seconds: number) => boolean = () => false) {
    const began = performance.now();
    const elapsed = () => (performance.now() - began) / 1000;
    const lines: string[] = [];
    const waiting = waitAtBarrier({
      settings: { barrierSeconds: 300, settleSeconds: 120, windowSeconds: 60 },
      read: async () => {
        const state = stateAt(elapsed());
        if (state instanceof Error) throw state;
        return state;
      },
      isIdle: () => isIdle(elapsed()),
      log: (line) => lines.push(line),
    }).then(elapsed);
    await jest.runAllTimersAsync();
    return { seconds: Math.round(await waiting), lines };
  }

  test('settles from the moment that the last old pod is terminating', async () => {
    expect(await wait((t) => (t < 40 ? rolling : finished))).toEqual({
      seconds: 160,
      lines: [
        'waiting at the barrier: 2 old pod(s) still take connections',
        'the barrier is clear; settling for 120 s',
      ],
    });
  });

  test('settles anew when a rollback begins while it settles', async () => {
    expect((await wait((t) => (t >= 100 && t < 150 ? rolling : finished))).seconds).toBe(270);
  });

  test('gives up on a rollout that is stuck, and says so', async () => {
    const { seconds, lines } = await wait(() => rolling);
    expect(seconds).toBe(420);
    expect(lines.at(-1)).toContain('some clients may reconnect twice');
  });

  test('never outlasts its share of the grace period, however late the barrier clears', async () => {
    expect((await wait((t) => (t < 400 ? rolling : finished))).seconds).toBe(420);
  });

  test('falls back to a timed wait when the API is unreachable, and logs that once', async () => {
    const { seconds, lines } = await wait(() => new Error('connect ECONNREFUSED'));
    expect(seconds).toBe(420);
    expect(lines.filter((line) => line.includes('timed wait'))).toEqual([
      'cannot read the Deployment (connect ECONNREFUSED); falling back to a timed wait of 420 s',
    ]);
  });

  test('returns to the barrier when the API does', async () => {
    expect((await wait((t) => (t < 30 ? new Error('HTTP 503') : finished))).seconds).toBe(150);
  });

  test('keeps a clear barrier when the Role is deleted after the Deployment', async () => {
    expect((await wait((t) => (t < 2 ? undefined : new Error('HTTP 403')))).seconds).toBe(120);
  });

  test('a pod without sockets waits only for its own deregistration', async () => {
    const always = () => true;
    expect((await wait(() => rolling, always)).seconds).toBe(120);
  });

  test('a pod that gets its first client after SIGTERM keeps to the barrier', async () => {
    const untilClient = (t) => t < 60;
    expect((await wait((t) => (t < 200 ? rolling : finished), untilClient)).seconds).toBe(320);
  });
});
