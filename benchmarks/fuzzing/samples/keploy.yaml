version: api.keploy.io/v1beta1
kind: Http
name: test-1
spec:
  req: {method: POST, url: "http://shop.test/a", header: {Accept: "*/*"}, body: a=1, timestamp: "2025-03-01T10:00:00Z"}
  resp: {status_code: 502, header: {}, body: "", timestamp: "2025-03-01T10:00:01Z"}
