"""The command line: parse arguments, call the handle, render the result."""
