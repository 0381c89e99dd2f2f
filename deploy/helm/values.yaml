# Values for Dagster's own chart: each run gets a pod. See docs/operations/production.md#kubernetes.
# Build the image with EXTRAS=kubernetes. Replace `registry.example/proofplay` and the database's address.
dagster-user-deployments:
  enabled: true
  deployments:
    - name: proofplay
      image:
        repository: registry.example/proofplay
        tag: "0.1.0"
        pullPolicy: IfNotPresent
      dagsterApiGrpcArgs: ["--module-name", "proofplay_dagster.definitions"]
      port: 3030
      includeConfigInLaunchedRuns:
        enabled: true # So a run's pod has the same settings and keys.
      envSecrets:
        - name: proofplay-settings
      env:
        - name: PROOFPLAY_KEYS_FOLDER
          value: /etc/proofplay/keys
      volumes:
        - name: keys
          secret:
            secretName: proofplay-keys
      volumeMounts:
        - name: keys
          mountPath: /etc/proofplay/keys
          readOnly: true

# The database of PROOFPLAY_POSTGRES_URL, so that commands and alerts see the same runs.
postgresql:
  enabled: false
  postgresqlHost: postgres.example
  postgresqlUsername: proofplay
  postgresqlDatabase: proofplay
  postgresqlScheme: postgresql+psycopg2 # The image's driver. SQLAlchemy 2.1 would look for another.
  postgresqlParams:
    sslmode: require
generatePostgresqlPasswordSecret: false
global:
  postgresqlSecretName: proofplay-postgres

concurrency:
  enabled: true
  pools:
    defaultLimit: 1
    granularity: run
  runs:
    maxConcurrentRuns: 7
    tagConcurrencyLimits:
      - key: dagster/backfill
        limit: 4
      - key: dagster/schedule_name
        value:
          applyLimitPerUniqueValue: true
        limit: 1

# The chart's defaults give the rest: a pod for each run, run monitoring, and retries for runs that ask.
dagsterDaemon:
  runCoordinator:
    config:
      queuedRunCoordinator:
        dequeueIntervalSeconds: 1

retention:
  enabled: true
  schedule:
    purgeAfterDays: 30
  sensor:
    purgeAfterDays:
      skipped: 1
      failure: 30
      success: 30

telemetry:
  enabled: false
