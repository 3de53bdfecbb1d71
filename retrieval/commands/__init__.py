"""The command line's commands, with related commands in one module."""
