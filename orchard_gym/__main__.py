from orchard_gym.cli import main

main()
