import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target", "**/.venv"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["src/**/*.js", "tests/browser/**"], languageOptions: { globals: globals.browser } },
  { files: ["examples/**/*.{js,mjs}", "tests/browser/**"], languageOptions: { globals: globals.node } },
];
