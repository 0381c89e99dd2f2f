import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    // Old embedded Chromium stops at ES5.
    languageOptions: { ecmaVersion: 5, sourceType: "script" },
    rules: {
      eqeqeq: "error",
      "no-undef": "off", // tsc knows the globals.
      "no-unused-vars": ["error", { caughtErrors: "none" }], // ES5 cannot leave the name out.
    },
  },
];
