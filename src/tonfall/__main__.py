from tonfall.cli import main

main()
