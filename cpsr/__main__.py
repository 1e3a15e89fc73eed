from cpsr.cli import main

main()
