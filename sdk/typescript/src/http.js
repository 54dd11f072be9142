// Requests to an orchestrator, and its refusals.
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { isIPv4 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "./json.js";

/** @import { Fault } from "../index.js" */

const failureMark = "\x1erostrum-failure:";
const longestSilence = 120_000;

export class ClientError extends Error {
  name = "ClientError";

  /**
   * @param {number} status
   * @param {string} detail
   * @param {{faults?: Fault[], cause?: unknown}} [options]
   */
  constructor(status, detail, options) {
    super(detail, options);
    this.status = status;
    this.detail = detail;
    this.faults = options?.faults ?? [];
  }
}

/**
 * Reports whether the same request could succeed later.
 * @param {unknown} error
 */
export function mayPass(error) {
  if (!(error instanceof ClientError)) return false;
  const code = /** @type {NodeJS.ErrnoException | undefined} */ (error.cause)?.code ?? "";
  return [0, 502, 503, 504].includes(error.status) && !/CERT|SIGNATURE/.test(code);
}

export class Server {
  #url;
  #prefix;
  #token;
  #ca;
  #local;

  /**
   * @param {string} address
   * @param {string} token
   * @param {string | undefined} ca
   * @param {boolean} allowCleartext
   */
  constructor(address, token, ca, allowCleartext) {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (url?.protocol !== "http:" && url?.protocol !== "https:") {
      throw new TypeError(`server "${address}" is not a URL such as http://127.0.0.1:7420`);
    }
    const host = url.hostname;
    this.#local = host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
    if (url.protocol === "http:" && !this.#local && !allowCleartext) {
      const fix = "use https, or set ROSTRUM_ALLOW_CLEARTEXT=1 if the network is trusted";
      throw new TypeError(`server ${address} would get the token in clear text: ${fix}`);
    }
    http.validateHeaderValue("Authorization", token);
    this.#url = url;
    this.#prefix = url.pathname.replace(/\/+$/, "");
    this.#token = token;
    this.#ca = ca && url.protocol === "https:" ? readFileSync(ca) : undefined;
  }

  /**
   * Sends the request again for `retryFor` seconds while the server is away.
   * @param {string} method
   * @param {string} path
   * @param {{body?: object, retryFor?: number, signal?: AbortSignal}} [options]
   * @returns {Promise<any>}
   */
  async request(method, path, { body, retryFor = 0, signal } = {}) {
    const data = body && stringify(body);
    const deadline = performance.now() + retryFor * 1000;
    for (let pause = 50; ; pause = Math.min(2 * pause, 1000)) {
      try {
        return await this.#send(method, path, data, signal);
      } catch (error) {
        if (!mayPass(error) || performance.now() + pause > deadline) throw error;
      }
      await sleep(pause);
    }
  }

  /**
   * It follows no redirect, so the token goes to this server alone.
   * @param {string} method
   * @param {string} path
   * @param {string | undefined} data
   * @param {AbortSignal | undefined} signal
   */
  async #send(method, path, data, signal) {
    const headers = { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" };
    // The global agent may use a proxy, which loopback must not.
    const options = { method, path: this.#prefix + path, headers, signal, ca: this.#ca, agent: this.#local ? false : undefined };
    /** @type {Buffer[]} */
    const pieces = [];
    let status;
    try {
      /** @type {http.IncomingMessage} */
      const response = await new Promise((resolve, reject) => {
        const request = (this.#url.protocol === "https:" ? https : http).request(this.#url, options, resolve);
        request.setTimeout(longestSilence, () => request.destroy(new Error("timed out")));
        request.on("error", reject).end(data);
      });
      status = response.statusCode ?? 0;
      await new Promise((resolve, reject) => response.on("data", (piece) => pieces.push(piece)).on("end", resolve).on("error", reject));
    } catch (cause) {
      const partial = Buffer.concat(pieces);
      const mark = partial.lastIndexOf(failureMark);
      if (mark >= 0) throw this.#problem(0, partial.toString("utf8", mark + failureMark.length));
      const { message, code } = /** @type {NodeJS.ErrnoException} */ (cause);
      throw new ClientError(0, `no answer from ${this.#url.origin}: ${message || code}`, { cause });
    }
    const answer = Buffer.concat(pieces).toString();
    if (status >= 300) throw this.#problem(status, answer);
    const value = answer ? parse(answer) : null;
    if (value === undefined) throw this.#problem(status, "");
    return value;
  }

  /**
   * @param {number} status
   * @param {string} answer
   */
  #problem(status, answer) {
    const problem = parse(answer);
    if (problem?.detail) return new ClientError(status || problem.status, problem.detail, { faults: problem.faults });
    return new ClientError(status, `${this.#url.origin} answered ${status || "in part"}, and not as Rostrum does`);
  }
}

/** @param {string} text */
function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
