format: 1
title: Stored twice
target: app
assertions: [once]
reproduced: {build: faulty, runs: 2, failed: 2}
