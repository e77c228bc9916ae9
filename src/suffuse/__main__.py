from suffuse.cli.main import main

main()
