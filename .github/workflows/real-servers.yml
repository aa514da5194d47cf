# Runs the check on the real Paper, vanilla and Fabric servers.
# Set the repository variable MINECRAFT_EULA to 1 to accept https://aka.ms/MinecraftEULA. Until then it is skipped.
name: Real servers

on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  check:
    if: vars.MINECRAFT_EULA == '1'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        flavour: [paper, vanilla, fabric]
    env:
      CRAFTDECK_CONTACT: ${{ github.server_url }}/${{ github.repository }}
      FLAVOUR: ${{ matrix.flavour }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install --constraint requirements.txt .
      - run: craftdeck check --accept-eula --fresh "$FLAVOUR"
