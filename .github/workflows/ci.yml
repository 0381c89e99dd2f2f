name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  server:
    name: ClickHouse ${{ matrix.version }}, ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ matrix.minutes }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {version: "26.8", name: one server, services: alone, cluster: "", minutes: 60}
          - {version: "26.11", name: one server, services: alone, cluster: "", minutes: 60}
          - {version: "26.8", name: three replicas, services: replica-1 replica-2 replica-3, cluster: main, minutes: 240}
    env:
      COMPOSE_FILE: .github/clickhouse/compose.yaml
      CLICKHOUSE_VERSION: ${{ matrix.version }}
      PROOFPLAY_TEST_CLICKHOUSE_URL: http://proofplay:for-the-tests@127.0.0.1:18123/proofplay
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: docker compose up --wait ${{ matrix.services }}
      - if: matrix.cluster
        run: echo "PROOFPLAY_TEST_CLICKHOUSE_CLUSTER=${{ matrix.cluster }}" >> "$GITHUB_ENV"
      - run: .ci/run
      - if: failure()
        run: docker compose exec -T "$(docker compose ps --services | head -n 1)" tail -n 300 /var/log/clickhouse-server/clickhouse-server.err.log

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        working-directory: deploy
    steps:
      - uses: actions/checkout@v4
      - name: Fill in the settings
        run: |
          {
            echo ENDPOINT_DOMAIN=uploads.localhost
            echo CONSOLE_DOMAIN=console.localhost
            echo PROOFPLAY_TIMEZONE=America/Sao_Paulo
            for store in KAFKA CLICKHOUSE POSTGRES; do echo "${store}_PASSWORD=$(openssl rand -hex 24)"; done
          } > .env
      - run: docker compose up --detach --build
      - name: Check it, and again after Docker has restarted
        # For a name under localhost, Caddy signs the certificate itself.
        run: |
          check() {
            for address in uploads.localhost/healthz console.localhost/healthz console.localhost:3443/server_info; do
              curl --insecure --fail --silent --retry 60 --retry-delay 5 --retry-all-errors "https://$address"
            done
            test "$(curl --insecure --silent --output /dev/null --write-out '%{http_code}' https://console.localhost:3443/)" = 401
            docker compose exec -T proofplay proofplay doctor
          }
          check
          sudo systemctl restart docker
          check
      - if: failure()
        run: docker compose logs --tail 200
