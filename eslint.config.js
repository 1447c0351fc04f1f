import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['build/', 'clients/js/declarations/'] },
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: 'error' },
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  { ignores: ['clients/**'], languageOptions: { globals: globals.nodeBuiltin } },
  // Tests hold functions that run inside a page.
  { files: ['clients/**', 'tests/integration/**'], languageOptions: { globals: globals.browser } },
];
