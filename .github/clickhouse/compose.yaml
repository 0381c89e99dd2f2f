# The servers that the workflow tests on: `alone`, or three replicas that each run a Keeper too.
name: proofplay-tests

x-server: &server
  image: clickhouse/clickhouse-server:${CLICKHOUSE_VERSION:-26.8}
  ulimits:
    nofile: 262144
  healthcheck:
    test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
    interval: 2s
    start_period: 2m

x-user: &user
  CLICKHOUSE_USER: proofplay
  CLICKHOUSE_PASSWORD: for-the-tests

x-replica: &replica
  <<: *server
  volumes:
    - ../../deploy/clickhouse.xml:/etc/clickhouse-server/config.d/proofplay.xml:ro
    - ./replica.xml:/etc/clickhouse-server/config.d/replica.xml:ro

services:
  alone:
    <<: *server
    environment: *user
    ports: ["127.0.0.1:18123:8123"]
    volumes:
      - ../../deploy/clickhouse.xml:/etc/clickhouse-server/config.d/proofplay.xml:ro

  replica-1:
    <<: *replica
    hostname: replica-1
    environment: {<<: *user, REPLICA: 1}
    ports: ["127.0.0.1:18123:8123"]

  replica-2:
    <<: *replica
    hostname: replica-2
    environment: {<<: *user, REPLICA: 2}

  replica-3:
    <<: *replica
    hostname: replica-3
    environment: {<<: *user, REPLICA: 3}
