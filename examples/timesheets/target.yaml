format: 1
name: timesheets
builds:
  faulty: {vars: {open_shifts: counted}}
  fixed: {vars: {open_shifts: skipped}}
databases:
  main:
    engine: sqlite
    path: timesheets.db
    migrate: [["${python}", "${target_dir}/timesheets.py", migrate]]
env:
  DATABASE: timesheets.db
  OPEN_SHIFTS: ${vars.open_shifts}
start: ["${python}", "${target_dir}/timesheets.py", "${port}"]
seeds:
  sign_in: {command: ["${python}", "${target_dir}/timesheets.py", sign_in, "${args.user}"]}
