format: 1
name: refunds
builds:
  faulty: {vars: {clause_limit: 2}}
  fixed: {vars: {clause_limit: 3}}
start: ["${python}", "${target_dir}/refunds.py", "${port}"]
env:
  CLAUSE_LIMIT: ${vars.clause_limit}
  POLICY_URL: ${dependencies.lookup_policy}
dependencies:
  lookup_policy: {effect: read, mode: pause_for_fixture, schema_version: "1"}
probes:
  refunds: {sqlite: refunds.db, query: "select order_id, cents from refunds", key: [order_id]}
