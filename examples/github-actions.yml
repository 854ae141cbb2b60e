# A regression gate for pull requests. Save it as .github/workflows/faultcap.yml.
# It expects target.yaml with a build called `candidate`, and the folder that `faultcap cases pull cases` writes.
name: Regression gate
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Faultcap
        env:
          SOURCE: ${{ vars.FAULTCAP_GIT_URL }}
        run: pip install "git+$SOURCE"
      - name: Run the cases that the base branch lists
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git show "$BASE:cases/cases.lock" > "$RUNNER_TEMP/cases.lock"
          faultcap gate cases --locked "$RUNNER_TEMP/cases.lock" \
            --target target.yaml --build candidate --junit gate.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gate
          path: gate.xml
