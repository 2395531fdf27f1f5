from defer_tools_cli.cli.main import main

main()
