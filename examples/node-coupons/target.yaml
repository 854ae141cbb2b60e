format: 1
name: node-coupons
source: app
builds:
  working: {}  # The files as they are now, edits included.
install: [[npm, ci]]
install_inputs: [package.json, package-lock.json]
env: {PORT: "${port}"}
start: [npm, start]
ready: {path: /redemptions, within: 2m}
probes:
  redemptions: {http: /redemptions}
