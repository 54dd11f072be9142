// Signing in, by a link or with a token.

import { Problem, keepToken, send } from "./api.js";
import { fill, h } from "./dom.js";
import { command, notice } from "./widgets.js";

/** Trades a link's code for a session. It returns why not, or "". @param {string} code */
export async function redeem(code) {
  try {
    keepToken(JSON.parse(await send("web/session", { method: "POST" }, code)).token, true);
    return "";
  } catch (error) {
    return `Not signed in: ${/** @type {Error} */ (error).message}`;
  }
}

/** @param {string} why @param {() => void} done */
export function signInPage(why, done) {
  const field = h("input", { type: "password", name: "token", required: true, autocomplete: "off" });
  const said = h("div", { role: "alert" }, why && notice("waiting", why));
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const secret = field.value.trim();
    try {
      await send("v1/overview?limit=0", {}, secret);
      keepToken(secret, false);
      done();
    } catch (error) {
      const unknown = error instanceof Problem && error.status === 401;
      fill(said, notice("failed", unknown ? "The orchestrator doesn't know that token." : /** @type {Error} */ (error).message));
    }
  }
  return h("form", { class: "card signin", onsubmit },
    h("h1", {}, "Sign in"), said,
    h("p", {}, "Open the link that this prints:"), command("orchestrator web"),
    h("label", {}, "Or paste a token, which is kept until this tab closes", field),
    h("button", { class: "primary" }, "Sign in"));
}
