format: 1
fixtures: []
