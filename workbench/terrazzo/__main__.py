from terrazzo.cli import main

main()
