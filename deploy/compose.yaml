# Proofplay on one machine. See docs/operations/production.md.
name: proofplay

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local  # Rotated.

services:
  # Caddy and Proofplay share the machine's own network. All of Proofplay listens on its loopback, which is also
  # the only place from which it believes a proxy. No container joins another's network, because after a reboot
  # Docker before 29 starts them in any order, and gives up on one whose partner is not running yet.
  caddy:
    <<: *service
    image: caddy:2
    network_mode: host
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    ulimits:
      nofile: 200000  # After a blackout, the whole fleet connects at once.
    environment:
      ENDPOINT_DOMAIN: ${ENDPOINT_DOMAIN:?Set it in deploy/.env}
      CONSOLE_DOMAIN: ${CONSOLE_DOMAIN:?Set it in deploy/.env}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - caddy:/data

  proofplay:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    network_mode: host
    init: true
    cap_drop: [ALL]
    stop_grace_period: 1m
    ulimits:
      nofile: 200000
    env_file: .env
    environment:
      PROOFPLAY_TIMEZONE: ${PROOFPLAY_TIMEZONE:?Set it in deploy/.env}
      PROOFPLAY_DAGSTER_URL: https://${CONSOLE_DOMAIN:?Set it in deploy/.env}:3443
      PROOFPLAY_BROKER_URL: kafka://proofplay:${KAFKA_PASSWORD:?Set it in deploy/.env}@127.0.0.1:19092
      PROOFPLAY_CLICKHOUSE_URL: http://proofplay:${CLICKHOUSE_PASSWORD:?Set it in deploy/.env}@127.0.0.1:18123/proofplay
      PROOFPLAY_DAGSTER_DATABASE_URL: postgresql://dagster:${POSTGRES_PASSWORD:?Set it in deploy/.env}@127.0.0.1:15432/dagster
    volumes:
      - proofplay:/var/lib/proofplay
    depends_on:
      kafka: {condition: service_started}
      clickhouse: {condition: service_healthy}
      postgres: {condition: service_healthy}

  kafka:
    <<: *service
    image: apache/kafka:4.3.2
    ports: ["127.0.0.1:19092:19092"]
    stop_grace_period: 1m
    environment:
      CLUSTER_ID: cHJvb2ZwbGF5LWthZmthIQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: BROKER://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: BROKER://127.0.0.1:19092
      KAFKA_INTER_BROKER_LISTENER_NAME: BROKER
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: BROKER:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL: PLAIN
      KAFKA_LISTENER_NAME_BROKER_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        username="proofplay" password="${KAFKA_PASSWORD:?}" user_proofplay="${KAFKA_PASSWORD:?}";
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"  # A topic made by accident would not fsync.
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    volumes:
      - kafka:/var/lib/kafka/data

  clickhouse:
    <<: *service
    image: clickhouse/clickhouse-server:26.11
    ports: ["127.0.0.1:18123:8123"]
    stop_grace_period: 1m
    ulimits:
      nofile: 262144
    environment:
      CLICKHOUSE_USER: proofplay  # In the place of `default`.
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?}
    volumes:
      - ./clickhouse.xml:/etc/clickhouse-server/config.d/proofplay.xml:ro
      - clickhouse:/var/lib/clickhouse
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      start_period: 5m

  postgres:
    <<: *service
    image: postgres:17
    ports: ["127.0.0.1:15432:5432"]
    environment:
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dagster]
      interval: 5s
      start_period: 1m

volumes:
  caddy:
  clickhouse:
  kafka:
  postgres:
  proofplay:
