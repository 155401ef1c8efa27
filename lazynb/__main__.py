from lazynb.cli import main

main()
