# Opens the Dagster UI, which has no login, to this machine alone: for an SSH tunnel to port 3000.
services:
  edge:
    ports: ["127.0.0.1:3000:3000"]
  proofplay:
    environment:
      PROOFPLAY_DAGSTER_HOST: 0.0.0.0
