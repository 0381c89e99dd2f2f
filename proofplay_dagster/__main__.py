from proofplay_dagster.cli.main import main

main(prog_name="proofplay")
