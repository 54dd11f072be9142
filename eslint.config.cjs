// It is CommonJS so that NODE_PATH can supply these two, and the checkout needs no node_modules.
const js = require("@eslint/js");
const globals = require("globals");

const browser = ["internal/server/web/static/**"];

module.exports = [
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": ["error", { destructuring: "all" }] } },
  { rules: { "no-control-regex": "off" } }, // what steps print is stripped of them
  { files: browser, languageOptions: { globals: globals.browser } },
  { ignores: browser, languageOptions: { globals: globals.nodeBuiltin } },
];
