format: 1
name: gym
source: app
builds:
  faulty: {vars: {fixed: false}}
  fixed: {vars: {fixed: true}}
install: [[npm, ci]]
install_inputs: [package.json, package-lock.json]
databases:
  main: {engine: mysql, migrate: [[node, migrate.js]]}
env: {PORT: "${port}", DATABASE_URL: "${databases.main.url}", FIXED: "${vars.fixed}"}
start: [node, server.js]
base: copy
seeds:
  sign_in: {command: [node, sign-in.js, "${args.user}"]}
