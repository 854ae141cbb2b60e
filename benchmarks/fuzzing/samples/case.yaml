format: 1
title: Sent twice
target: chat
assertions: [once]
reproduced: {build: faulty, runs: 20, failed: 3}
open: {until: "2030-01-01", reason: being fixed}
