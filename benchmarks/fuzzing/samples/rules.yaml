version: 1
rules:
  - {field: member.no, treat: personal}
  - {path: "$..note", treat: omit}
  - {pattern: "M-([0-9]+)", treat: secret}
  - {body: "image/*", treat: omit}
identifiers: {member: [member.no]}
