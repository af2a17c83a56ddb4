from nocam.cli import main

main()
