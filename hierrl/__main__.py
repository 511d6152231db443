from hierrl.cli import main

main()
