name: Agent runs
on: push
permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Install Holdfast and Cogitator
        run: |
          npm ci
          cargo install --locked --git https://github.com/noctem-o/cogitator --rev 4f525afb7146dee31b17fa24ef767946dd5c4dab
      - name: Run the agent
        run: cogitator run --agent ordeal --runs 1 --out-dir out --clean
      - name: Anchor its bundles
        env:
          HOLDFAST_TRUST: trust.txt
          HOLDFAST_TOKEN: ${{ secrets.HOLDFAST_TOKEN }}
        run: npx --no holdfast anchor out --run-prefix "ci/$GITHUB_RUN_ID/$GITHUB_RUN_ATTEMPT"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: runs-${{ github.run_attempt }}
          path: out
