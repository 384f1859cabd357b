export { Client, connect, type ConnectOptions } from "./client.js";
export { Listener, WsError } from "./connection.js";
export type { CallOptions } from "./paging.js";
export { type StreamOptions, TranscriptStream, type TranscriptUpdate } from "./stream.js";
export * from "./types.js";
