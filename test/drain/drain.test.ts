import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer, get } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Server as SocketIo } from 'socket.io';
import { io as connectSocketIo } from 'socket.io-client';
import { WebSocket, WebSocketServer } from 'ws';
import { drainSockets } from '../../lib/drain';
import { ServerDrain } from '../../lib/drain/drain';

const cleanUps: (() => unknown)[] = [];
afterEach(() => cleanUps.splice(0).forEach((cleanUp) => cleanUp()));

async function until(condition: () => unknown) {
  while (!condition()) await sleep(5);
}

/** A server whose barrier holds until `clear` is called. `attach` sets up the app and gives the drain's options. */
async function serve(attach: (server) => object | void, settings = {}) {
  const server = createServer((_request, response) => response.end('app'));
  const status = { observedGeneration: 1, replicas: 2, updatedReplicas: 1, availableReplicas: 1 };
  const lines: string[] = [];
  const drain = new ServerDrain(
    server,
    { log: (line) => lines.push(line), ...attach(server) },
    { barrierSeconds: 60, settleSeconds: 0.05, windowSeconds: 0.2, ...settings },
    async () => ({ metadata: { generation: 1 }, spec: {}, status }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  return { drain, url, lines, clear: () => (status.replicas = 1) };
}

async function connect(url: string) {
  const socket = new WebSocket(url);
  const closed = new Promise((resolve) => socket.on('close', resolve));
  await once(socket, 'open');
  return { socket, closed };
}

const statusOf = async (url: string) => (await once(get(url, { agent: false }), 'response'))[0].resume().statusCode;

/** Keeps a drain in its last phase until the function that it gives is called. */
function holdOpen(drain: ServerDrain) {
  const connection = new EventEmitter();
  drain.track(connection, () => undefined);
  const offset = jest.spyOn(Math, 'random').mockReturnValue(0);
  cleanUps.push(() => offset.mockRestore());
  return () => connection.emit('close');
}

function acceptUpgrade(request, socket) {
  const key = `${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  const accept = createHash('sha1').update(key).digest('base64');
  socket.write(
    `HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
  );
  socket.resume();
}

const SERVERS = {
  ws: (server) => ({ sockets: new WebSocketServer({ server }) }),
  'ws with noServer and no connection event': (server) => {
    const sockets = new WebSocketServer({ noServer: true });
    server.on('upgrade', (request, socket, head) => sockets.handleUpgrade(request, socket, head, () => undefined));
    return { sockets: [sockets] };
  },
  'ws that the drain was not told of': (server) => void new WebSocketServer({ server }),
  'plain upgrades': (server) => void server.on('upgrade', acceptUpgrade),
};

describe.each(Object.entries(SERVERS))('%s', (_name, attach) => {
  test('takes clients at the barrier, and closes each once with 1012 after it', async () => {
    const { drain, url, lines, clear } = await serve(attach);
    const early = await connect(url);
    const drained = drain.start();
    await until(() => lines.some((line) => line.startsWith('waiting at the barrier')));
    const late = await connect(url);
    expect(early.socket.readyState).toBe(WebSocket.OPEN);

    clear();
    await drained;
    expect(await Promise.all([early.closed, late.closed])).toEqual([1012, 1012]);
    expect(lines).toContain('closing 2 socket(s) over 0.2 s');
  });

  test("refuses upgrades while closing, and still passes the load balancer's check", async () => {
    const { drain, url, clear } = await serve(attach, { windowSeconds: 60 });
    expect(await statusOf(`${url}/_drain/ready`)).toBe(200);
    const release = holdOpen(drain);
    clear();
    const drained = drain.start();
    await until(() => drain.phase === 'closing');

    await expect(connect(url)).rejects.toThrow('Unexpected server response: 503');
    expect(await statusOf(`${url}/_drain/ready`)).toBe(503);
    expect(await statusOf(`${url}/_drain/health`)).toBe(200);
    expect(await statusOf(`${url}/page`)).toBe(200);
    release();
    await drained;
  });
});

describe('Socket.IO', () => {
  const attach = (server) => {
    const sockets = new SocketIo(server);
    sockets.on('connection', (socket) => socket.on('echo', (reply) => reply('echo')));
    return { sockets };
  };
  function join(url: string, transports: string[]) {
    const client = connectSocketIo(url, { transports, forceNew: true });
    cleanUps.push(() => client.close());
    const next = (event) => new Promise<any[]>((resolve) => client.once(event, (...args) => resolve(args)));
    return { client, next };
  }

  test.each([
    [['websocket'], 1012],
    [['polling', 'websocket'], 1012],
    [['polling'], undefined],
  ])('a client on %j is closed so that it reconnects', async (transports, code) => {
    const { drain, url, lines, clear } = await serve(attach);
    const { client, next } = join(url, transports);
    await until(() => client.connected && client.io.engine.transport.name === transports.at(-1));
    await client.emitWithAck('echo');
    const disconnected = next('disconnect');
    clear();
    await drain.start();

    const [reason, details] = await disconnected;
    expect([reason, details.context?.code, client.active]).toEqual(['transport close', code, true]);
    expect(lines).toContain('closing 1 socket(s) over 0.2 s');
  });

  test('new sessions are refused on both transports, and a polling session goes on', async () => {
    const { drain, url, clear } = await serve(attach, { windowSeconds: 600 });
    const { client, next } = join(url, ['polling']);
    await next('connect');
    const release = holdOpen(drain);
    clear();
    const drained = drain.start();
    await until(() => drain.phase === 'closing');

    expect((await join(url, ['polling']).next('connect_error'))[0].description).toBe(503);
    expect((await join(url, ['websocket']).next('connect_error'))[0].description.message).toContain('503');
    expect(await client.emitWithAck('echo')).toBe('echo');
    client.close();
    release();
    await drained;
  });
});

test('a message that ws is still compressing arrives before the close', async () => {
  let sockets;
  const { drain, url, clear } = await serve(
    (server) => ({ sockets: (sockets = new WebSocketServer({ server, perMessageDeflate: true })) }),
    { windowSeconds: 0 },
  );
  const { socket, closed } = await connect(url);
  const received = once(socket, 'message');
  clear();
  const drained = drain.start();
  await until(() => drain.phase === 'refusing' || drain.phase === 'closing');
  for (const client of sockets.clients) client.send('x'.repeat(20_000_000));
  await drained;
  expect([(await received)[0].length, await closed]).toEqual([20_000_000, 1012]);
});

test('an app that writes to a plain socket after its close does not crash', async () => {
  const { drain, url, clear } = await serve((server) => {
    server.on('upgrade', (request, socket) => {
      acceptUpgrade(request, socket);
      socket.on('finish', () => socket.write('late'));
    });
  });
  const { closed } = await connect(url);
  clear();
  await drain.start();
  expect(await closed).toBe(1012);
});

test('a tracked connection whose close throws does not stop the others', async () => {
  const { drain, url, lines, clear } = await serve(SERVERS.ws);
  drain.track(new EventEmitter(), () => JSON.parse('{'));
  const { closed } = await connect(url);
  clear();
  await drain.start();
  expect(await closed).toBe(1012);
  expect(lines.filter((line) => line.startsWith('a socket failed to close'))).toHaveLength(1);
});

test('a pod that never became ready does not wait', async () => {
  const ready = jest.fn().mockReturnValueOnce(false).mockRejectedValueOnce(new Error('no database'));
  const { drain, url, lines } = await serve(() => ({ ready }), { settleSeconds: 600 });
  expect([await statusOf(`${url}/_drain/ready`), await statusOf(`${url}/_drain/ready`)]).toEqual([503, 503]);
  await drain.start();
  expect(lines).toContain('the readiness check failed: Error: no database');
  expect(drain.phase).toBe('drained');
});

test.each([
  ['an Express app', () => drainSockets((() => undefined) as any), 'takes the HTTP server'],
  ['Socket.IO before attach', () => drainSockets(createServer(), { sockets: new SocketIo() }), 'already attached'],
  [
    'ws without clientTracking',
    () => drainSockets(createServer(), { sockets: new WebSocketServer({ noServer: true, clientTracking: false }) }),
    'clientTracking on',
  ],
])('%s is refused at start-up', (_name, call, message) => expect(call).toThrow(message));

test('SIGTERM, even twice, drains once, cleans up and exits with 0, having loaded only Node', async () => {
  const script = `
    const { drainSockets } = require(${JSON.stringify(join(__dirname, '../../dist/lib/drain'))});
    const foreign = Object.keys(require.cache).filter((path) => !/lib.drain/.test(path));
    const server = require('node:http').createServer();
    const sockets = new (require('ws').WebSocketServer)({ server });
    drainSockets(server, { sockets, onDrained: async () => console.error('cleaned up; loaded', foreign) });
    server.listen(0, '127.0.0.1', () => console.log(server.address().port));
    setInterval(() => undefined, 1000);`;
  const env = { ROLLSAFE_DRAIN_BARRIER_SECONDS: '1', ROLLSAFE_DRAIN_WINDOW_SECONDS: '0.1' };
  const child = spawn(process.execPath, ['-e', script], { env, cwd: __dirname });
  cleanUps.push(() => child.kill('SIGKILL'));
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const exited = once(child, 'close');
  const { closed } = await connect(`ws://127.0.0.1:${parseInt((await once(child.stdout, 'data'))[0])}`);

  child.kill();
  await until(() => log);
  child.kill();
  expect([await closed, await exited]).toEqual([1012, [0, null]]);
  expect(log).toContain('(ROLLSAFE_DRAIN_DEPLOYMENT is not set); falling back to a timed wait');
  expect(log.match(/cleaned up.*/g)).toEqual(['cleaned up; loaded []']);
});
