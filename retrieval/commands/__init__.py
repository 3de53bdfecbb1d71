"""The command line's commands, a module for each family."""
