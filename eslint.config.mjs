import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.mjs"], languageOptions: { globals: globals.node } },
  { files: ["coordinator/src/console/*.js"], languageOptions: { globals: globals.browser } },
  {
    // These share one global scope, and Rust calls their top-level functions by name. ESLint sees one file at a
    // time, so undefined names are left to tsc, which sees them together.
    files: ["node/src/*/js/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
