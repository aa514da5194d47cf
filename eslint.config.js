const js = require('@eslint/js')
const stylistic = require('@stylistic/eslint-plugin')
const jsdoc = require('eslint-plugin-jsdoc')
const globals = require('globals')

module.exports = [
  { ignores: ['.venv/', 'build/', 'data/', 'dist/'] },
  js.configs.recommended,
  stylistic.configs.customize({ braceStyle: '1tbs', commaDangle: 'never', jsx: false, quoteProps: 'as-needed' }),
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'no-unused-vars': ['error', { argsIgnorePattern: '^_$', ignoreRestSiblings: true }],
      '@stylistic/arrow-parens': ['error', 'as-needed'],
      '@stylistic/max-len': ['error', 120],
      '@stylistic/no-mixed-operators': 'off',
      '@stylistic/operator-linebreak': ['error', 'after', { overrides: { '?': 'before', ':': 'before' } }],
      '@stylistic/quotes': ['error', 'single', { avoidEscape: true }],
      '@stylistic/space-before-function-paren': ['error', 'always']
    }
  },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs' } },
  { files: ['panel/watch/static/*.js'], languageOptions: { sourceType: 'module', globals: globals.browser } },
  {
    // What a module exports states its types, and a JSDoc comment agrees with the code below it.
    files: ['stacks/**', 'panel/check/*.js', 'panel/watch/static/*.js'],
    plugins: { jsdoc },
    rules: {
      'jsdoc/require-jsdoc': ['error', { publicOnly: true, require: { FunctionDeclaration: true } }],
      'jsdoc/check-param-names': ['error', { checkDestructured: false, disableMissingParamChecks: true }],
      'jsdoc/check-tag-names': 'error',
      'jsdoc/require-param-type': 'error',
      'jsdoc/require-returns-check': 'error',
      'jsdoc/require-returns-type': 'error',
      'jsdoc/valid-types': 'error'
    }
  }
]
