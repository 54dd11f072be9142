// What these promise is written in ../index.d.ts.
export { Client } from "./client.js";
export { Permanent, RetryAfter, Waiting } from "./errors.js";
export { ClientError } from "./http.js";
export { serve } from "./worker.js";
