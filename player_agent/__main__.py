from player_agent.cli import main

main()
