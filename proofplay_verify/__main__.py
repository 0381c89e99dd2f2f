from proofplay_verify.cli import main

main()
