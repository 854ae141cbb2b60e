"""One module per command, named after it. Each has add_arguments(parser) and main(args)."""
