---
name: Molecule

"on":
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  sandbox:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/bringup-operators
          key: sandbox-${{ runner.os }}-${{ hashFiles('sandbox/olm/*', 'sandbox/tools.py') }}
      - name: Install the tools and the sandbox
        run: PATH="$PATH:$CONDA/condabin" make setup
      - name: Run the scenario
        run: PATH="$PWD/.venv/bin:$PATH" molecule test --scenario-name default

  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - name: Install the tools
        run: pip install -r requirements-dev.txt
      - name: Run the scenario
        run: molecule test --scenario-name kind
