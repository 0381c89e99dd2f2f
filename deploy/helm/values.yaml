# Values for Dagster's own chart: each run gets a pod. See docs/operations/production.md#kubernetes.
# Replace `registry.example/proofplay` and the database's address.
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
  postgresqlParams:
    sslmode: require
generatePostgresqlPasswordSecret: false
global:
  postgresqlSecretName: proofplay-postgres

runLauncher:
  type: K8sRunLauncher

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

dagsterDaemon:
  runCoordinator:
    enabled: true
    config:
      queuedRunCoordinator:
        maxConcurrentRuns: ~ # The chart refuses it both here and under `concurrency`.
        dequeueIntervalSeconds: 1
  runMonitoring:
    enabled: true
    startTimeoutSeconds: 300
    pollIntervalSeconds: 30
    maxResumeRunAttempts: 0 # Sensors and schedules ask again.
  runRetries:
    enabled: true # Only for runs that ask, as a backfill's do.
    maxRetries: 0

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
