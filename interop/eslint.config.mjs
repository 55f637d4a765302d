// Run from the workspace's folder, so that it also covers the console's scripts.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "porthole/console/vendor/", "**/node_modules/"] },
  js.configs.recommended,
  { files: ["**/*.mjs", "**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["porthole/**/*.js"], languageOptions: { globals: globals.browser } },
];
