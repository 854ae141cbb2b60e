interactions:
- request: {method: post, uri: "http://shop.test/a?b=1", body: '{"a": 1}', headers: {Content-Type: [application/json]}}
  response:
    status: {code: 500}
    headers: {Content-Type: [text/plain], Content-Encoding: [identity]}
    body: {string: broken}
