/** `rollsafe/drain`: what a WebSocket server imports at run time. It needs nothing but Node. */
export { drainSockets, type DrainOptions, type DrainPhase, type SocketDrain } from './drain';
export type { SocketIoServer, WsServer } from './libraries';
