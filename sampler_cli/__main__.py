from sampler_cli.cli.main import main

main()
