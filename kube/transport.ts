import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import type { Connection } from './connection.ts';
import { KubeError } from './errors.ts';
import { Gate } from './gate.ts';
import { yamlSafe } from './json.ts';

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  signal?: AbortSignal | undefined;
  /** How long the server may be silent. */
  idleMs?: number;
}

export interface TransportSettings {
  userAgent: string;
  onReply?: (method: string, code: number) => void;
}

/** Longer than the 30 s that an admission webhook may take, so that its own error is the one reported. */
const defaultIdleMs = 35_000;
const longestInlineWaitMs = 1000;

/** HTTP to one API server. It tries again only where the first try cannot have had an effect. */
export class Transport {
  private readonly gate = new Gate();

  constructor(
    private readonly connection: Connection,
    private readonly settings: TransportSettings,
  ) {}

  json<T>(request: Request): Promise<T> {
    return this.gate.pass(async () => JSON.parse(await this.read(await this.open(request), request)) as T);
  }

  /** The reply's stream, once its status says that it succeeded. */
  async open(request: Request): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const options = this.connection.options();
      try {
        const reply = await this.send(request, options);
        const code = reply.statusCode ?? 0;
        this.settings.onReply?.(request.method, code);
        if (code >= 200 && code < 300) return reply;
        throw KubeError.fromReply(code, await this.read(reply, request), reply.headers['retry-after']);
      } catch (error) {
        if (!(error instanceof KubeError) || attempt === 3) throw error;
        const waitMs = error.retryAfterMs ?? 200;
        if (error.code === 401 && attempt === 1) this.connection.refuse(options);
        else if (error.code === 429 && waitMs <= longestInlineWaitMs) await delay(waitMs);
        else if (request.method !== 'GET' || (error.cause as NodeJS.ErrnoException)?.code !== 'ECONNRESET') throw error;
      }
    }
  }

  private async send(request: Request, credentials: Promise<RequestOptions>): Promise<IncomingMessage> {
    const { method, path, query = {}, headers, body, signal, idleMs = defaultIdleMs } = request;
    const options = await credentials.catch((cause: Error) => {
      throw new KubeError(401, { message: `cannot get credentials: ${cause.message}` }, undefined, { cause });
    });
    const url = new URL(this.connection.server + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
    const allHeaders = {
      ...(options.headers as Record<string, string>),
      Accept: 'application/json',
      'User-Agent': this.settings.userAgent,
      ...(body === undefined ? {} : { 'Content-Type': 'application/json' }),
      ...headers,
    };
    // The server reads an apply as YAML.
    const payload = body === undefined ? undefined : Buffer.from(yamlSafe(JSON.stringify(body)));
    // Node sends the body of a DELETE with no framing unless it is told the length.
    if (payload) Object.assign(allHeaders, { 'Content-Length': payload.length });
    signal?.throwIfAborted();
    return new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = (url.protocol === 'http:' ? http : https).request(
        url,
        { ...options, method, headers: allHeaders, timeout: idleMs, signal },
        resolve,
      );
      outgoing.on('timeout', () => outgoing.destroy(new Error(`it was silent for ${idleMs / 1000} s`)));
      outgoing.on('error', (cause) => reject(this.lost(cause, request)));
      outgoing.end(payload);
    });
  }

  private read(reply: IncomingMessage, request: Request): Promise<string> {
    return text(reply).catch((cause: Error) => Promise.reject(this.lost(cause, request)));
  }

  private lost(cause: Error, { signal }: Request): Error {
    if (signal?.aborted) return signal.reason as Error;
    this.settings.onReply?.('none', 0);
    return KubeError.unreachable(this.connection.server, cause);
  }
}
